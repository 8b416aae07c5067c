"""One self-contained HTML file for a result."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.prediction.rows import check_times
from bayesift.present.report import checks, methods, page, pricing, profiles, repeat, sections
from bayesift.present.report.dataset import DataDescription
from bayesift.present.validation import Validation
from bayesift.present.views import PosteriorView


def report_html(
    fit: PosteriorView,
    *,
    validate: Any = None,
    sensitivity: Any = None,
    title: str | None = None,
    times: Any = None,
    description: str | None = None,
    units: Any = None,
) -> str:
    """The report as text. `validate` and `sensitivity` are what the methods of those names returned, or False.

    By default it shows the checks that have been run. For Cox regression, predictions are given at `times`: by
    default the validations' horizons, or else round numbers.
    """
    if times is not None and not FAMILIES[fit.family].is_survival:
        raise InputError("{@times} apply only to Cox regression.")
    times = None if times is None else np.unique(check_times(times))
    about = DataDescription(description, units)
    page.check_section("validate", validate, Validation)
    page.check_section("sensitivity", sensitivity, pd.DataFrame)
    validations = [] if validate is False else fit.validations
    if not isinstance(sensitivity, pd.DataFrame):
        sensitivity = None if sensitivity is False else fit._state.sensitivity
    horizons = [found.horizon for found in validations if found.horizon is not None]
    if times is None and horizons and max(horizons) <= (fit.follow_up or 0):
        times = np.unique(horizons)
    parts = [
        sections.findings(fit),
        pricing.costs(fit),
        sections.inclusion(fit),
        sections.models(fit),
        sections.effects(fit),
        profiles.predictions(fit, times),
        profiles.chart(fit, times, units),
        checks.diagnostics(fit),
        *([] if sensitivity is None else [checks.sensitivity(fit, sensitivity)]),
        *(checks.validation(fit, found) for found in validations),
        checks.characteristics(fit),
        checks.data(fit, about),
        checks.convergence(fit),
        repeat.settings(fit),
        methods.methods(fit, [found.design for found in validations]),
    ]
    return page.report(fit._record, fit.title, fit.sample_size, parts, title)
