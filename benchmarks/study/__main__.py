"""Compare the evidences and the lasso on simulated data, and measure Laplace's error. Prints Markdown tables."""

import argparse
import tempfile
from pathlib import Path

from . import plan, runner, tables


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.study", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few small cases")
    parser.add_argument("--scale", type=float, default=1, help="multiply the simulation's replicates")
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    parser.add_argument("--cache", type=Path, help="keep each result in this folder, and reuse those already there")
    parser.add_argument("--seconds", type=float, help="start nothing after this long; continue later with --cache")
    options = parser.parse_args()
    comparisons = plan.comparisons(options.quick)
    trials = plan.trials(plan.QUICK if options.quick else plan.FULL, options.scale)
    with tempfile.TemporaryDirectory() as scratch:
        results = runner.run(comparisons + trials, options.cache or Path(scratch), options.jobs, options.seconds)
    if left := len(comparisons + trials) - len(results):
        raise SystemExit(f"{left:,} tasks are left. Repeat the command, with the same --cache, to continue.")
    tables.print_trials(tables.trial_frame({task: results[task] for task in trials}))
    tables.print_comparisons({task: results[task] for task in comparisons})
    print(f"\nProcessor time: {sum(result['seconds'] for result in results.values()) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
