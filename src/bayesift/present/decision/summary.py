"""The summary that printing a decision shows."""

from __future__ import annotations

from bayesift.inference.decision_record import DecisionRecord
from bayesift.messages import Member, say
from bayesift.present.decision import findings
from bayesift.present.decision.validation import DecisionValidation
from bayesift.present.document import Block, Paragraph, Prose, Table, note_blocks
from bayesift.present.text import model_in_words

_FEWEST_MODELS, _MOST_MODELS = 5, 10


def summary(record: DecisionRecord, validation: DecisionValidation | str) -> list[Block]:
    return [
        *(Paragraph(warning, "warning") for warning in record.warnings),
        Paragraph(findings.title(record), "title"),
        Paragraph(findings.setting(record)),
        Paragraph(""),
        *(Paragraph(sentence) for sentence in findings.findings(record, validation)),
        _models(record),
        Paragraph(findings.method(record)),
        *note_blocks(record.notes),
    ]


def _models(record: DecisionRecord) -> Table:
    write, rivals = findings.money(record), findings.count_rivals(record)
    shown = record.models[: min(max(rivals + 1, _FEWEST_MODELS), _MOST_MODELS)]
    rows = [
        (
            "*" if 0 < rank <= rivals else "",
            write(record.utility[rank]),
            write(record.se[rank]),
            findings.cutoff(record.cutoff[rank]),
            write(record.costs.of(model)),
            model_in_words(record.names(model)),
        )
        for rank, model in enumerate(shown)
    ]
    footer: Prose = "* Within noise of the best." if rivals else ""
    if rivals >= len(shown):
        footer = say(
            "* Within noise of the best; {table} has the other {count:,}.",
            table=Member("models"),
            count=rivals + 1 - len(shown),
        )
    return Table(("", "Utility", "Error", "Cutoff", "Cost", "Best models"), rows, "<>>>><", footer)
