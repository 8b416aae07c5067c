"""The terms that are offered beside a study's candidates: curves, pairs and effects that change with time."""
