"""One self-contained HTML file for a result."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesift.errors import InputError
from bayesift.inference.prediction.rows import check_times
from bayesift.present.document import Paragraph, Section
from bayesift.present.posterior import BasePosterior
from bayesift.present.report import checks, methods, pricing, profiles, repeat, sections
from bayesift.present.report.parts import DataDescription, check_section, report_page
from bayesift.present.validation import Validation


def report_html(
    fit: BasePosterior,
    *,
    validate: Validation | bool | None = None,
    sensitivity: pd.DataFrame | bool | None = None,
    title: str | None = None,
    times: ArrayLike | None = None,
    description: str | None = None,
    units: Mapping[str, str] | None = None,
) -> str:
    """The report as text. `validate` and `sensitivity` are what the methods of those names returned, or False.

    By default it shows the checks that have been run. For survival, predictions are given at `times`: by
    default the validations' horizons, or else round numbers.
    """
    if times is not None and not fit._record.regression.is_survival:
        raise InputError("{@times} apply only to a time to an event.")
    chosen = None if times is None else np.unique(check_times(times))
    about = DataDescription(description, units)
    check_section("validate", validate, Validation)
    check_section("sensitivity", sensitivity, pd.DataFrame)
    validations = [] if validate is False else fit.validations
    if not isinstance(sensitivity, pd.DataFrame):
        sensitivity = None if sensitivity is False else fit._state.sensitivity
    horizons = [found.horizon for found in validations if found.horizon is not None]
    if chosen is None and horizons and max(horizons) <= (fit.follow_up or 0):
        chosen = np.unique(horizons)
    if chosen is not None and fit._record.regression.has_baseline:
        # The caption of the curves says where they end.
        within = chosen[chosen <= (fit.follow_up or 0)]
        chosen = within if len(within) else None
    paper = [
        sections.findings(fit, validations),
        checks.patients(fit, about),
        sections.effects(fit),
        pricing.costs(fit),
        *map(checks.validation, validations),
        profiles.predictions(fit, chosen),
        profiles.chart(fit, chosen, units),
        methods.methods(fit, [found.design for found in validations]),
    ]
    appendix = [
        Section(
            "Appendix", [Paragraph("The rest is for whoever checks the analysis, repeats it or programs its score.")]
        ),
        sections.inclusion(fit),
        sections.models(fit),
        sections.coefficients(fit),
        profiles.equation(fit, chosen),
        pricing.details(fit),
        checks.diagnostics(fit),
        *([] if sensitivity is None else [checks.sensitivity(fit, sensitivity)]),
        checks.data(fit, about),
        checks.convergence(fit),
        repeat.settings(fit),
    ]
    return report_page(fit._record, fit.title, fit.sample_size, [*paper, *appendix], title)
