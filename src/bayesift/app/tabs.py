"""The tabs of a result: the report's own sections, each worked out when it is opened."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bayesift as bs
from bayesift.app import worker
from bayesift.app.wording import in_words, on_page
from bayesift.present.document import Block, Paragraph, Section
from bayesift.present.markup import as_html

KEYS = ("findings", "variables", "rule", "models", "effects", "costs", "checks", "validation", "priors")


@dataclass(frozen=True)
class Tab:
    title: str
    parts: Sequence[Callable[[], Section]]
    meanwhile: Tab | None = None
    """What to show while the parts are worked out. It must be quick."""

    def html(self) -> str:
        blocks: list[Block] = []
        for part in self.parts:
            worker.check()
            section = part()
            if section.blocks and len(self.parts) > 1:
                blocks.append(Paragraph(section.title, "title"))
            blocks += section.blocks
        return as_html(blocks or [Paragraph("There is nothing to show here for this result.", "note")], on_page)


def tabs(fit: Any, done: dict[str, Any]) -> dict[str, Tab]:
    """By key. Slow checks are left in `done`, so that the report can have them too."""
    return _of_posterior(fit, done) if isinstance(fit, bs.Posterior) else _of_decision(fit)


def _of_posterior(fit: Any, done: dict[str, Any]) -> dict[str, Tab]:
    # The report needs the engine, which the app must start without.
    from bayesift.present.report import checks, pricing, sections

    def tab(title: str, *parts: Callable[[Any], Section]) -> Tab:
        return Tab(title, [partial(part, fit) for part in parts])

    def check(name: str) -> Any:
        if name not in done:
            done[name] = getattr(fit, name)()
        return done[name]

    found = {
        "findings": tab("Findings", _findings),
        "variables": tab("Variables", sections.inclusion),
        "models": tab("Models", sections.models),
        "effects": tab("Effects", sections.effects),
        "costs": tab("Costs", pricing.costs),
        "checks": tab("Checks", checks.convergence, checks.data, checks.diagnostics),
        "validation": tab("Validation", lambda fit: checks.validation(fit, check("validate"))),
        "priors": tab("Other priors", lambda fit: checks.sensitivity(fit, check("sensitivity"))),
    }
    offered = {"costs": fit.has_costs, "validation": fit.has_data, "priors": fit.has_data}
    return {key: tab for key, tab in found.items() if offered.get(key, True)}


def _findings(fit: Any) -> Section:
    from bayesift.present.report import sections

    section = sections.findings(fit)
    if len(fit.notes) == len(fit.warnings):
        return section
    noted = Paragraph("There are notes on how the data were read under Checks.", "note")
    return replace(section, blocks=[*section.blocks, noted])


def _validation(fit: Any) -> Any:
    """Cancelling it leaves the other findings, and it can still be asked for."""
    if fit.study is not None and fit.converged:
        try:
            return fit.validate()
        except KeyboardInterrupt:
            return "Open Validation for a fair figure."
        except bs.InputError as error:
            return f"It could not be validated. {in_words(error)}"
    return fit.quoted_validation()


def _of_decision(fit: Any) -> dict[str, Tab]:
    from bayesift.present.decision import report

    early = Tab("Findings", [lambda: report.findings_section(fit, "A fair figure is being worked out now.")])
    return {
        "findings": Tab("Findings", [lambda: report.findings_section(fit, _validation(fit))], early),
        "rule": Tab("The rule", [lambda: report.rule_section(fit)]),
        "models": Tab("Models", [lambda: report.models_section(fit)]),
        "checks": Tab("Checks", [lambda: report.notes_section(fit), lambda: report.method_section(fit)]),
        "validation": Tab("Validation", [lambda: report.validation_section(fit, fit.validate())]),
        "priors": Tab("Other payoffs", [lambda: report.sensitivity_section(fit, fit.sensitivity())]),
    }
