"""A made-up table of hospital admissions, for the examples with costs."""

from __future__ import annotations

import numpy as np
import pandas as pd

_MINUTES = {
    "systolic_bp": 0.5,
    "age": 0.5,
    "urea": 1.5,
    "coma": 2.5,
    "short_of_breath": 1.0,
    "albumin": 1.5,
    "distress": 1.0,
    "septic": 3.0,
    "prior_failure": 2.0,
    "recent_stay": 2.0,
    "temperature": 0.5,
    "chest_xray": 2.5,
    "ambulatory": 2.5,
    "apache": 10.0,
}
_DOLLARS_PER_HOUR = 20


def admissions(n: int = 2532, seed: int = 0) -> pd.DataFrame:
    """SYNTHETIC pneumonia admissions: whether each patient `died` within 30 days, and 14 signs of sickness.

    No row is a real patient, and every value and effect is made up. Only the table's size and the choice of
    indicators follow the RAND study that Fouskakis and Draper (2008) analysed, whose data are not public.
    Nothing found in it says anything about pneumonia.
    """
    rng = np.random.default_rng(seed)
    age = np.clip(65 + rng.gamma(3.0, 4.5, n), 65, 104).round()
    frailty = 0.04 * (age - 78) + rng.normal(0, 0.95, n)
    illness = 0.25 * frailty + rng.normal(0, 0.97, n)

    def score(log_odds: np.ndarray, most: int = 1) -> np.ndarray:
        return rng.binomial(most, 1 / (1 + np.exp(-log_odds)))

    table = pd.DataFrame(
        {
            "systolic_bp": rng.normal(132 - 9 * illness, 21).round(),
            "age": age,
            "urea": rng.lognormal(3.1 + 0.2 * illness + 0.08 * frailty, 0.42).round(),
            "coma": score(-2.6 + 1.0 * illness, 2),
            "short_of_breath": score(0.2 + 0.3 * illness),
            "albumin": rng.normal(3.4 - 0.1 * illness - 0.15 * frailty, 0.45).round(1),
            "distress": score(-1.4 + 0.6 * illness),
            "septic": score(-2.8 + 0.4 * illness),
            "prior_failure": score(-2.2 + 0.4 * frailty),
            "recent_stay": score(-1.2 + 0.5 * frailty),
            "temperature": rng.normal(38.1 - 0.15 * frailty, 0.9).round(1),
            "chest_xray": score(-1.0 + 0.4 * illness, 2),
            "ambulatory": score(-1.0 + 0.9 * frailty, 2),
            "apache": rng.poisson(13 * np.exp(0.28 * illness + 0.08 * frailty)),
        }
    )
    log_odds = (
        -2.95
        - 0.018 * (table["systolic_bp"] - 132)
        + 0.045 * (table["age"] - 78)
        + 0.032 * (table["urea"] - 25)
        + 0.85 * table["coma"]
        + 0.6 * table["short_of_breath"]
        - 0.45 * (table["albumin"] - 3.4)
        + 0.45 * table["distress"]
        + 0.3 * table["septic"]
        - 0.3 * (table["temperature"] - 38.1)
        + 0.15 * table["ambulatory"]
        + 0.04 * (table["apache"] - 13)
    )
    table.insert(0, "died", score(log_odds.to_numpy()))
    return table.astype(dict.fromkeys(["systolic_bp", "age", "urea"], int))


def admissions_costs() -> pd.DataFrame:
    """What each column of `admissions()` costs per patient, in US dollars: `variable` and `cost`.

    These are the published minutes needed to abstract each indicator from a chart (Fouskakis and Draper
    2008), at 20 dollars an hour, to the cent.
    """
    dollars = [round(minutes * _DOLLARS_PER_HOUR / 60, 2) for minutes in _MINUTES.values()]
    return pd.DataFrame({"variable": list(_MINUTES), "cost": dollars})
