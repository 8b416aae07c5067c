"""What reports are made from: the page, and the sections that a posterior and a decision both have."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, wraps

import pandas as pd

from bayesift.data.names import counted
from bayesift.data.pricing import Costs, price_list
from bayesift.data.values.variables import Variable
from bayesift.errors import InputError
from bayesift.inference.record import BaseRecord
from bayesift.messages import Member, Setting, quote
from bayesift.present.document import Block, Facts, Paragraph, Section, table
from bayesift.present.plots.svg import picture
from bayesift.present.plots.validation import ValidationPlots
from bayesift.present.posterior import BasePosterior
from bayesift.present.render import as_page
from bayesift.present.text import amount, number, probability
from bayesift.present.validation import BaseValidation

MOST_TERMS = 40

_MOST_PRICES = 200


def section(title: str) -> Callable[[Callable[[BasePosterior], list[Block]]], Callable[[BasePosterior], Section]]:
    """Make a section of a function's blocks."""

    def decorate(blocks: Callable[[BasePosterior], list[Block]]) -> Callable[[BasePosterior], Section]:
        return wraps(blocks)(lambda fit: Section(title, attempt(blocks, fit)))

    return decorate


def attempt(blocks: Callable[..., list[Block]], *arguments: object) -> list[Block]:
    """The blocks or, if they cannot be worked out, as from a saved fit, the reason."""
    try:
        return blocks(*arguments)
    except InputError as error:
        return [Paragraph(error.message, "note")]


def fixed(digits: int) -> Callable[[float], str]:
    return lambda value: f"{value:z,.{digits}f}".replace("-", "−")


def terms_not_shown(probabilities: pd.Series) -> str:
    """The end of a caption, given the terms that its table leaves out."""
    if probabilities.empty:
        return ""
    return f" Not shown: {counted(len(probabilities), 'term')}, the highest at {probability(probabilities.max())}."


def model_text(terms: tuple[str, ...]) -> str:
    return ", ".join([*terms[:MOST_TERMS], "…"] if len(terms) > MOST_TERMS else terms) or "(no terms)"


def report_page(record: BaseRecord, analysis: str, sample: str, sections: Iterable[Section], title: str | None) -> str:
    """The report of a posterior or of a decision. Under the user's own `title`, the analysis is named below it."""
    subtitle = f"{analysis}. {sample}" if title else sample
    if record.data_file:
        subtitle += f" From {record.data_file}."
    return as_page(title or analysis, subtitle, sections)


def check_section(name: str, value: object, kind: type) -> None:
    """A slow section is asked for with True, or with what the method of its name returned."""
    if value is not None and not isinstance(value, (bool, kind)):
        raise InputError(
            "{keyword} must be True, False or what {method} returned, not {value}.",
            keyword=Setting(name),
            method=Member(f"{name}()"),
            value=quote(value),
        )


@dataclass(frozen=True)
class DataDescription:
    """What only the user knows of the table."""

    text: str | None = None
    units: Mapping[str, str] | None = None
    """By column."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str | None):
            raise InputError("{@description} must be text.")
        if not isinstance(self.units, Mapping | None):
            raise InputError("{@units} must give a unit for each of some columns.")

    def blocks(self, record: BaseRecord, leading: Sequence[str]) -> list[Block]:
        """`leading` are the variables that matter most, which are listed with any that have a unit."""
        units, variables = {str(name): str(unit) for name, unit in (self.units or {}).items()}, record.encoder.variables
        blocks: list[Block] = [Paragraph(self.text)] if self.text else []
        if record.data_file:
            blocks.append(Facts({"File": record.data_file}))
        if names := list(dict.fromkeys([*units, *leading[:MOST_TERMS]])):
            values = [_values(variables[name]) if name in variables else "" for name in names]
            frame = pd.DataFrame({"Unit": [units.get(name, "") for name in names], "Values": values}, names)
            caption = "New patients must be in these units. Numbers have their median (10th to 90th percentile)."
            blocks.append(table(frame if units else frame[["Values"]], caption, {}, index="Variable"))
        return blocks


def _values(variable: Variable) -> str:
    if variable.levels:
        return ", ".join(variable.levels) if len(variable.levels) <= 8 else counted(len(variable.levels), "level")
    typical, low, high = (number(float(value or 0), 3) for value in (variable.typical, variable.low, variable.high))
    return f"{typical} ({low} to {high})"


def prices(record: BaseRecord, costs: Costs) -> list[Block]:
    listed = price_list(costs, record.terms, record.encoder.strata_columns).rename(columns=str.capitalize)
    caption = "Prices per case. A model pays once for each column that it reads. Strata are not charged."
    if len(listed) > _MOST_PRICES:
        caption += f" Not shown: {counted(len(listed) - _MOST_PRICES, 'item')}."
        listed = listed.sort_values("Note", ascending=False, kind="stable").head(_MOST_PRICES)
    return [table(listed if listed["Note"].ne("").any() else listed[["Cost"]], caption, {"Cost": amount}, index="Item")]


def with_figures(found: BaseValidation, tables: list[Block]) -> Section:
    """How the validation was done, its tables, and its figures."""
    design, repeated = found.design, "The whole analysis, selection included, was repeated without each"
    title, plots = "Validation", ValidationPlots()
    how = f"The rows were split into {found.folds} folds. {repeated} fold, and scored on that fold."
    if design.cohort is not None:
        title, how = "External validation", f"{found.title}. The fit was scored as it stands, with nothing refitted."
    elif design.by is not None:
        title = f"Validation by {design.by}"
        how = f"The column {quote(design.by)} has {found.folds} groups. {repeated} group, and scored on that group."
    blocks = [Paragraph(how), *(Paragraph(note, "note") for note in found.messages), *tables]
    if found.groups is not None:
        captions = {found.group_scores[0]: "How the result holds from group to group."}
        if "observed_expected" in found.group_scores and found.groups["observed_expected"].notna().any():
            captions["observed_expected"] = "Each group's risk against that predicted. Above 1, its patients did worse."
        for score, caption in captions.items():
            blocks.append(picture(partial(plots.groups, found, score), caption))
    if not found.calibration.empty:
        caption = "Calibration, with 95% intervals. Predictions on the diagonal can be taken at face value."
        blocks.append(picture(lambda: plots.calibration(found), caption))
    # An outcome rarer than the lowest threshold has nothing to show.
    if found.net_benefit is not None and found.net_benefit["all"].iloc[0] > 0:
        caption = (
            "Net benefit: the events found per patient, less the false alarms weighted by the odds of the threshold."
            " A model is useful at the thresholds where it lies above both treating all and treating none."
        )
        blocks.append(picture(lambda: plots.net_benefit(found), caption))
    return Section(title, blocks)
