"""Redraw the pictures of figures in this folder: python docs/images/draw.py"""

from pathlib import Path

import bayesift as bs

pbc = bs.datasets.pbc()
fit = bs.cox(pbc, time="time", event="death")
sampled = bs.cox(pbc, time="time", event="death", search="gibbs")
priced = bs.glm(bs.datasets.admissions(), response="died", costs=bs.datasets.admissions_costs())

patient = pbc.median().to_frame().T
for column, share in {"age": 0.9, "bili": 0.9, "edema": 0.9, "protime": 0.9, "albumin": 0.1}.items():
    patient[column] = pbc[column].quantile(share)

survival = fit.plot.survival(patient, using=["average", "best"])
survival.set(xlim=(0, 3000), xlabel="Days")

pictures = {
    "survival": survival,
    "inclusion": fit.plot.inclusion(),
    "models": fit.plot.models(),
    "forest": fit.plot.forest(top=8),
    "coefficients": fit.plot.coefficients(top=8),
    "bilirubin": fit.plot.coefficients("bili", using=["average", "best"]),
    "trace": sampled.plot.trace(top=8),
    "frontier": priced.plot.frontier(),
    "cost-path": priced.plot.cost_path(),
}
for name, drawn in pictures.items():
    drawn.figure.savefig(Path(__file__).with_name(f"{name}.png"), dpi=130)
