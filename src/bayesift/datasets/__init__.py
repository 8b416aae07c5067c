"""Example tables. Each call returns a new pandas frame."""

from __future__ import annotations

from importlib.resources import files

import numpy as np
import pandas as pd

from bayesift.datasets.synthetic import admissions, admissions_costs

__all__ = ["admissions", "admissions_costs", "gbsg", "pbc", "pima", "rotterdam"]

_PBC_LOGGED = ["bili", "albumin", "protime"]
PBC_TERMS = (
    "age + ascites + hepato + spiders + edema + log(bili) + chol + log(albumin) + copper + `alk.phos` + ast + trig"
    " + platelet + log(protime) + stage"
)
"""The published analysis's candidates, for `pbc(logged=False)`."""
PBC_DESCRIPTION = (
    "The Mayo Clinic trial in primary biliary cirrhosis: 312 patients, followed until death. A transplant counts as"
    " censored, and gaps in chol, copper, platelet and trig were filled with the median."
)
PBC_UNITS = {
    "time": "days",
    "age": "years",
    "edema": "0 none, 0.5 untreated or cured, 1 despite diuretics",
    "bili": "mg/dL",
    "chol": "mg/dL",
    "albumin": "g/dL",
    "copper": "µg/day, in urine",
    "alk.phos": "U/L",
    "ast": "U/mL",
    "trig": "mg/dL",
    "platelet": "10⁹/L",
    "protime": "seconds",
}


def _read(name: str) -> pd.DataFrame:
    with (files(__package__) / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def pbc(logged: bool = True) -> pd.DataFrame:
    """The Mayo Clinic trial in primary biliary cirrhosis: 312 patients, 125 deaths, 15 covariates.

    The outcome is `time` in days and `death`; a transplant counts as censored. As in García-Donato, Cabras
    and Castellanos (2023), `bili`, `albumin` and `protime` are logged, and missing `chol`, `copper`,
    `platelet` and `trig` take their median. With `logged=False` they are in laboratory units, for a formula to log.

    From R's survival package (LGPL, version 2 or later); Fleming and Harrington (1991).
    """
    trial = _read("pbc").head(312)
    covariates = trial.drop(columns=["id", "time", "status", "trt", "sex"])
    covariates = covariates.fillna(covariates.median()).astype(
        dict.fromkeys(["ascites", "hepato", "spiders", "stage"], int)
    )
    if logged:
        covariates[_PBC_LOGGED] = np.log(covariates[_PBC_LOGGED])
    return pd.concat([trial["time"], (trial["status"] == 2).astype(int).rename("death"), covariates], axis=1)


def gbsg() -> pd.DataFrame:
    """The German Breast Cancer Study Group trial: 686 patients, 299 recurrences or deaths.

    The outcome is `rfstime` in days and `status`; `pid` identifies the patient.

    From R's survival package (LGPL, version 2 or later); Schumacher et al. (1994).
    """
    return _read("gbsg")


def rotterdam() -> pd.DataFrame:
    """2,982 women with primary breast cancer, from the Rotterdam tumour bank.

    Recurrence is `rtime` in days and `recur`, and death is `dtime` and `death`; `pid` identifies the patient.

    From R's survival package (LGPL, version 2 or later); Royston and Altman (2013).
    """
    return _read("rotterdam")


def pima() -> pd.DataFrame:
    """Diabetes in 532 women of Pima heritage. The outcome is `type`, Yes (177) or No.

    From R's MASS package (GPL-2 or GPL-3), `Pima.tr` then `Pima.te`; collected by the US National Institute
    of Diabetes and Digestive and Kidney Diseases (Smith et al. 1988).
    """
    return _read("pima")
