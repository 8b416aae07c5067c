"""Every public feature, on a small, a tall and a wide table: python benchmarks/features.py [python] [command]

Each call is the first of its kind on that fit, in the order shown, with the kernels already compiled.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import heading, main, row, timed, workloads

import bayesift as bs

PAYOFFS = (34.8, -139.2, -69.6, 8.7)


def _survival_tables():
    inputs = workloads()
    tall, wide = inputs.tall_cox(60_000, 25, seed=71).data, inputs.wide_cox(300, 6000, seed=72).data
    return [inputs.tall_cox(500, 12, seed=70).data, tall, wide]


def _priced_tables():
    inputs = workloads()
    return [inputs.admissions(600, 10, seed=73), inputs.admissions(10_000, 30, seed=74)]


def _columns(names, columns):
    heading("Seconds", *names)
    for feature in columns[0]:
        row(feature, *(column[feature] for column in columns))


def _each(calls):
    return {name: timed(call, 1)[0] for name, call in calls.items()}


def _survival_features(frame, folder):
    seconds, fit = timed(lambda: bs.cox(frame, time="time", event="event"), 1)
    new = frame.head(300)
    return {"`bs.cox`": seconds} | _each(
        {
            "The summary": lambda: str(fit),
            "`coefficients`": fit.coefficients,
            "`predict`, 300 rows": lambda: fit.predict(new),
            "`survival`, 300 rows": lambda: fit.survival(new, times=range(50, 2550, 50)),
            "`diagnostics`": fit.diagnostics,
            "`equation`": fit.equation,
            "`report`": lambda: fit.report(folder / "report.html"),
            "`save`": lambda: fit.save(folder / "fit.bayesift"),
            "`bs.load`": lambda: bs.load(folder / "fit.bayesift"),
            "`validate`": fit.validate,
            "`sensitivity`": fit.sensitivity,
        }
    )


def _cost_features(workload, folder):
    options = {"data": workload.data, "response": "died", "costs": workload.costs}
    seconds, fit = timed(lambda: bs.glm(**options), 1)
    searching, decision = timed(lambda: bs.maximize_utility(**options, payoffs=bs.Payoffs(*PAYOFFS)), 1)
    return {"`bs.glm` with costs": seconds, "`bs.maximize_utility`": searching} | _each(
        {
            "`bs.glm` with a budget": lambda: bs.glm(**options, budget=5),
            "`frontier` and `cost_path`": lambda: (fit.frontier(), fit.cost_path()),
            "`Decision.validate`": decision.validate,
            "`bs.compare`": lambda: bs.compare({"prior": fit, "utility": decision}),
            "`report` with costs": lambda: fit.report(folder / "report.html"),
            "`Decision.sensitivity`": decision.sensitivity,
            "`Decision.report`": lambda: decision.report(folder / "report.html"),
        }
    )


def _shapes(frames, outcome_columns):
    return [f"{len(frame):,} × {frame.shape[1] - outcome_columns:,}" for frame in frames]


def python():
    with tempfile.TemporaryDirectory() as name:
        folder, frames, priced = Path(name), _survival_tables(), _priced_tables()
        bs.cox(frames[0], time="time", event="event", search="gibbs")
        _columns(_shapes(frames, 2), [_survival_features(frame, folder) for frame in [frames[0], *frames]][1:])
        columns = [_cost_features(workload, folder) for workload in [priced[0], *priced]][1:]
        _columns(_shapes([workload.data for workload in priced], 1), columns)


def _commands(folder, frame, lines):
    frame.to_csv(folder / "table.csv", index=False, float_format="%.6g")
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    return _each(
        {name: partial(run, [sys.executable, "-m", "bayesift", *line.split()]) for name, line in lines.items()}
    )


def command():
    cox = "cox table.csv --time time --event event"
    survival = {
        "`bayesift cox`": cox,
        "The same with `--report` and `--save`": f"{cox} --report report.html --save fit.bayesift",
        "`bayesift predict`, every row": "predict fit.bayesift table.csv --times 500 1000",
    }
    shared = "table.csv --response died --costs costs.csv"
    priced = {
        "`bayesift glm` with costs": f"glm {shared}",
        "`bayesift utility`, validated": f"utility {shared} --payoffs {' '.join(map(str, PAYOFFS))}",
    }
    with tempfile.TemporaryDirectory() as name:
        folder, frames, tables = Path(name), _survival_tables(), _priced_tables()
        _columns(_shapes(frames, 2), [_commands(folder, frame, survival) for frame in frames])
        prices = "".join(f"{variable},{cost}\n" for variable, cost in tables[-1].costs.items())
        (folder / "costs.csv").write_text(f"variable,cost\n{prices}")
        frames = [workload.data for workload in tables]
        _columns(_shapes(frames, 1), [_commands(folder, frame, priced) for frame in frames])


if __name__ == "__main__":
    main(python, command)
