"""The tabs of a result: the report's own sections, each worked out when it is opened."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import bayesift as bs
from bayesift.app import worker
from bayesift.app.result import AppResult
from bayesift.app.wording import in_words, on_page
from bayesift.present.document import Block, Paragraph, Section
from bayesift.present.render import as_html

if TYPE_CHECKING:
    from bayesift.present.validation import DecisionValidation

Fit = TypeVar("Fit")

_PHONE_INCHES = 5.0
KEYS = (
    "findings",
    "variables",
    "rule",
    "models",
    "effects",
    "treatment",
    "causes",
    "costs",
    "chart",
    "checks",
    "validation",
    "priors",
)


@dataclass(frozen=True)
class Tab:
    title: str
    sections: Callable[[], Iterable[Section]]
    headed: bool = False
    """Whether each section's title is shown."""
    meanwhile: Tab | None = None
    """What to show while the sections are worked out. It must be quick."""

    def html(self, narrow: bool = False) -> str:
        from bayesift.present.plots.svg import no_wider_than

        blocks: list[Block] = []
        with no_wider_than(_PHONE_INCHES if narrow else math.inf):
            for section in self.sections():
                worker.check()
                if section.blocks and self.headed:
                    blocks.append(Paragraph(section.title, "title"))
                blocks += section.blocks
        return as_html(blocks or [Paragraph("There is nothing to show here yet.", "note")], on_page)


def tabs(result: AppResult) -> dict[str, Tab]:
    """By key."""
    fit = result.fit
    return _of_posterior(fit, result) if isinstance(fit, bs.Posterior) else _of_decision(fit, result)


def _tab(fit: Fit, title: str, *parts: Callable[[Fit], Section]) -> Tab:
    return Tab(title, lambda: (part(fit) for part in parts), headed=len(parts) > 1)


def _validation_tab(result: AppResult, section: Callable[..., Section]) -> Tab:
    return Tab("Validation", lambda: map(section, result.validations()), headed=True)


def _of_posterior(fit: bs.Posterior, result: AppResult) -> dict[str, Tab]:
    # The report needs the engine, which the app must start without.
    from bayesift.present.report import checks, pricing, profiles, sections

    tab = partial(_tab, fit)
    found = {
        "findings": tab("Findings", _findings),
        "variables": tab("Variables", sections.inclusion),
        "models": tab("Models", sections.models),
        "effects": tab("Effects", sections.effects, sections.coefficients),
        "treatment": Tab("Treatment effect", lambda: [Section("", sections.adjusted(fit, result.adjusted_effect()))]),
        "causes": Tab("Other causes", partial(_other_causes, fit), headed=True),
        "costs": tab("Costs", pricing.costs, pricing.details),
        "chart": tab("Points chart", lambda fit: profiles.chart(fit, result.times(), result.units)),
        "checks": tab("Checks", checks.convergence, checks.data, checks.diagnostics),
        "validation": _validation_tab(result, checks.validation),
        "priors": tab("Other priors", _other_priors),
    }
    offered = {
        "causes": fit.coding.competing,
        "costs": fit.has_costs,
        "chart": result.has_chart,
        "priors": fit.has_data,
        "treatment": fit.has_data,
    }
    return {key: tab for key, tab in found.items() if offered.get(key, True)}


def _other_causes(fit: bs.Posterior) -> Iterator[Section]:
    from bayesift.present import causes
    from bayesift.present.report import sections

    yield Section("All causes", causes.inclusion_blocks(fit._state))
    for cause in fit.causes.values():
        yield Section(cause.title, [*sections.findings(cause).blocks, *sections.effects(cause).blocks])


def _other_priors(fit: bs.Posterior) -> Section:
    from bayesift.present.report import checks

    latest = fit._state.sensitivity
    return checks.sensitivity(fit, fit.sensitivity() if latest is None else latest)


def _findings(fit: bs.Posterior) -> Section:
    from bayesift.present.report import sections

    section = sections.findings(fit)
    if len(fit.notes) == len(fit.warnings):
        return section
    noted = Paragraph("There are notes on how the data were read under Checks.", "note")
    return replace(section, blocks=[*section.blocks, noted])


def _quoted_validation(fit: bs.Decision) -> DecisionValidation | str:
    """Cancelling it leaves the other findings, and it can still be asked for."""
    if fit.study is not None and fit.converged:
        try:
            return fit.validate()
        except KeyboardInterrupt:
            return "Open Validation for a fair figure."
        except bs.InputError as error:
            return f"It could not be validated. {in_words(error)}"
    return fit.quoted_validation()


def _of_decision(decision: bs.Decision, result: AppResult) -> dict[str, Tab]:
    from bayesift.present.report import decision as report

    tab = partial(_tab, decision._record)
    early = tab("Findings", lambda record: report.findings_section(record, "A fair figure is being worked out now."))
    findings = tab("Findings", lambda record: report.findings_section(record, _quoted_validation(decision)))
    return {
        "findings": replace(findings, meanwhile=early),
        "rule": tab("The rule", report.rule_section),
        "models": tab("Models", report.models_section),
        "checks": tab("Checks", report.notes_section, report.method_section),
        "validation": _validation_tab(result, partial(report.validation_section, decision._record)),
        "priors": tab("Other payoffs", lambda record: report.sensitivity_section(record, decision.sensitivity())),
    }
