"""One self-contained HTML file for a result."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesift.assess.validation import Validation
from bayesift.data.files.output import check_writable
from bayesift.errors import InputError
from bayesift.families.registry import FAMILIES
from bayesift.inference.predictor import check_times
from bayesift.present.report import checks, methods, page, pricing, profiles, repeat, sections
from bayesift.present.views import PosteriorView


def report_html(
    fit: PosteriorView, *, validate: Any = False, sensitivity: Any = False, title: str | None = None, times: Any = None
) -> str:
    """The report as text. `validate` and `sensitivity` are True, or what the methods of those names returned.

    For Cox regression, predictions are given at `times`: by default the validation's horizon, or else round numbers.
    """
    if times is not None and not FAMILIES[fit.family].is_survival:
        raise InputError("{@times} apply only to Cox regression.")
    times = None if times is None else np.unique(check_times(times))
    page.check_section("validate", validate, Validation)
    page.check_section("sensitivity", sensitivity, pd.DataFrame)
    validate = fit.validate() if validate is True else None if validate is False else validate
    sensitivity = fit.sensitivity() if sensitivity is True else None if sensitivity is False else sensitivity
    if times is None and validate is not None and validate.horizon is not None:
        times = np.array([validate.horizon])
    parts = [
        sections.findings(fit),
        pricing.costs(fit),
        sections.inclusion(fit),
        sections.models(fit),
        sections.effects(fit),
        profiles.predictions(fit, times),
        checks.diagnostics(fit),
        *([] if sensitivity is None else [checks.sensitivity(fit, sensitivity)]),
        *([] if validate is None else [checks.validation(fit, validate)]),
        checks.characteristics(fit),
        checks.data(fit),
        checks.convergence(fit),
        repeat.settings(fit),
        methods.methods(fit, None if validate is None else validate.folds),
    ]
    return page.render(title or fit.title, f"{fit.title}. {fit.sample_size}" if title else fit.sample_size, parts)


def write_report(fit: PosteriorView, path: str | os.PathLike[str], **options: Any) -> Path:
    """Write the report, with the options of `report_html`, and return its path."""
    check_writable(path)
    return page.write(report_html(fit, **options), path)
