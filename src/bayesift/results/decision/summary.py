"""The summary that printing a decision shows."""

from __future__ import annotations

from bayesift.results.decision import findings
from bayesift.results.decision.record import Record
from bayesift.results.decision.validation import Validation
from bayesift.results.text import Block, Paragraph, Table

_FEWEST_MODELS, _MOST_MODELS = 5, 10
_MOST_NOTES = 10


def summary(record: Record, validation: Validation | str) -> list[Block]:
    notes = record.notes[:_MOST_NOTES]
    if len(record.notes) > len(notes):
        notes += (f"`notes` has {len(record.notes) - len(notes)} more.",)
    return [
        *(Paragraph(warning, "warning") for warning in record.warnings),
        Paragraph(findings.title(record), "title"),
        Paragraph(findings.setting(record)),
        Paragraph(""),
        *(Paragraph(sentence) for sentence in findings.findings(record, validation)),
        _models(record),
        Paragraph(findings.method(record)),
        *(Paragraph(note, "note") for note in notes),
    ]


def _models(record: Record) -> Table:
    write, rivals = findings.money(record), findings.count_rivals(record)
    shown = record.models[: min(max(rivals + 1, _FEWEST_MODELS), _MOST_MODELS)]
    rows = [
        (
            "*" * (0 < rank <= rivals),
            write(record.utility[rank]),
            write(record.se[rank]),
            f"{record.cutoff[rank]:.2f}",
            write(record.costs.of(model)),
            findings.terms_text(record, model),
        )
        for rank, model in enumerate(shown)
    ]
    more = f"; `models` has the other {rivals + 1 - len(shown):,}" if rivals >= len(shown) else ""
    footer = f"* Within noise of the best{more}." if rivals else ""
    return Table(("", "Utility", "Error", "Cutoff", "Cost", "Best models"), rows, "<>>>><", footer)
