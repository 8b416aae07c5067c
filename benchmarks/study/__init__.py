"""The simulation study behind docs/priors.md. Run it with `python -m benchmarks.study`."""
