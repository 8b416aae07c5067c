"""The simulation study behind docs/simulation-study.md. Run it with `python -m benchmarks.study`."""
