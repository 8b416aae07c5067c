"""Enumeration against R: python benchmarks/enumeration.py [cox] [glm] [evidences] [memory]

Our times are whole calls, from a frame to a Posterior. Loops of R's fitters are timed on a random sample of the
models and scaled up.
"""

import numpy as np
import rivals
from harness import heading, main, peak_megabytes, ratio, row, timed, workloads

import bayesift as bs


def _warm(function):
    function()
    return timed(function, repeats=5)


def cox():
    inputs, pbc = workloads(), bs.datasets.pbc().rename(columns={"death": "event"})
    shapes = {
        "PBC": pbc,
        "`wide_cox`": inputs.wide_cox(120, 17, seed=11).data,
        "`wide_cox` ": inputs.wide_cox(900, 14, seed=12).data,
        "`tall_cox`": inputs.tall_cox(4000, 13, seed=13).data,
        "`tall_cox` ": inputs.tall_cox(25_000, 11, seed=14).data,
    }
    heading("Table", "n", "p", "bayesift, s", "Rival", "Rival, s", "Ratio")
    for name, frame in shapes.items():
        ours, _ = _warm(lambda frame=frame: bs.cox(frame, time="time", event="event", search="enumerate"))
        theirs = rivals.coxph_fit_each_model(frame, "time", "event", sample=max(100, 1_000_000 // len(frame)))
        row(name, f"{len(frame):,}", frame.shape[1] - 2, ours, "`coxph.fit` per model", theirs, ratio(theirs, ours))
        if frame is pbc and (hunt := rivals.bvs(frame, "time", "event")):
            row(
                name,
                len(frame),
                15,
                ours,
                f"`bvs`, {hunt['models']} models",
                hunt["seconds"],
                ratio(hunt["seconds"], ours),
            )


def _with_outcome(family, p, seed):
    """The admissions table with an outcome of the family, driven by the same effects."""
    workload, rng = workloads().admissions(p=p, seed=seed), np.random.default_rng(seed)
    frame = workload.data.drop(columns="died")
    eta = (frame - frame.mean())[list(workload.truth)] @ np.array(list(workload.truth.values())) / 4
    outcomes = {
        "binomial": workload.data.died,
        "poisson": rng.poisson(np.exp(eta)),
        "negative-binomial": rng.poisson(np.exp(1 + eta) * rng.gamma(2, 0.5, len(eta))),
        "gaussian": eta + rng.standard_normal(len(eta)),
    }
    return frame.assign(y=outcomes[family])


def glm():
    heading("Family", "p", "bayesift, s", "Rival", "Rival, s", "Ratio", "Largest difference")
    for family, p in [("binomial", 14), ("poisson", 12), ("negative-binomial", 12), ("gaussian", 14), ("gaussian", 20)]:
        frame = _with_outcome(family, p, seed=21)
        ours, fit = _warm(lambda frame=frame, f=family: bs.glm(frame, response="y", family=f, search="enumerate"))
        if family == "negative-binomial":
            theirs = rivals.glm_nb_each_model(frame, "y")
            row(family, p, ours, "`glm.nb` per model", theirs, ratio(theirs, ours), "")
        elif runs := rivals.bas(
            frame,
            "y",
            family,
            f'method = "deterministic", n.models = 2^{p}, bigmem = TRUE',
            seeds=[1] * (3 if family == "gaussian" else 1),
        ):
            theirs = float(np.median([run["seconds"] for run in runs]))
            gap = np.abs(fit.inclusion.probability - runs[0]["inclusion"]).max()
            name = "`bas.lm`" if family == "gaussian" else "`bas.glm`"
            row(family, p, ours, name, theirs, ratio(theirs, ours), f"{gap:.3f}")


def evidences():
    inputs, names = workloads(), ("conventional", "robust", "pimom", "bic")
    admissions, wide, pbc = inputs.admissions(seed=22).data, inputs.wide_cox(seed=22).data, bs.datasets.pbc()
    cases = {
        "PBC": lambda e: bs.cox(pbc, time="time", event="death", evidence=e),
        "`admissions`, logistic": lambda e: bs.glm(admissions, response="died", evidence=e),
        "`admissions`, Gaussian": lambda e: bs.glm(admissions, response="urea", family="gaussian", evidence=e),
        "`wide_cox`, p = 1,000": lambda e: bs.cox(wide, time="time", event="event", evidence=e),
    }
    heading("Table", "Conventional, s", "Robust", "piMOM", "BIC")
    for name, fit in cases.items():
        seconds = [timed(lambda fit=fit, e=e: fit(e))[0] for e in names]
        row(name, seconds[0], *(ratio(other, seconds[0]) for other in seconds[1:]))


def memory():
    megabytes, (seconds,) = peak_megabytes(
        "import harness, bayesift as bs\n"
        "frame = harness.workloads().wide_cox(312, 22, seed=23).data\n"
        "print(harness.timed(lambda: bs.cox(frame, time='time', event='event', search='enumerate'), 1)[0])"
    )
    heading("Models", "Seconds", "Peak memory, MB")
    row(f"{2**22:,}", float(seconds), megabytes)


if __name__ == "__main__":
    main(cox, glm, evidences, memory)
