"""From a user's table and options to a Study."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.data.assembly import assemble
from bayesift.data.checks.missing import RULES
from bayesift.data.files.reading import file_notes, read_table
from bayesift.data.names import Lookup, as_list, quote
from bayesift.data.options import check_choice
from bayesift.data.outcomes.outcome import ResponseColumns, SurvivalColumns
from bayesift.data.study import OutcomeRule, Study
from bayesift.data.terms.candidates import choose
from bayesift.errors import InputError

_YES_OR_NO = OutcomeRule("binomial", "binary", log_offset=True)


def survival_study(
    data: object,
    *,
    time: object,
    event: object,
    event_value: object = None,
    strata: object = None,
    entry: object = None,
    id: object = None,
    censor_time: object = None,
    terms: object = None,
    always: object = None,
    exclude: object = None,
    categorical: object = None,
    missing: str = "drop",
    weights: object = None,
) -> Study:
    """Validate and encode a table for Cox regression."""
    check_choice("missing", missing, RULES)
    frame = _table(data)
    claims = _Claims(frame)
    roles = claims.roles({"time": time, "event": event}, entry=entry, id=id, censor_time=censor_time, weights=weights)
    layers = tuple(dict.fromkeys(claims.claim(name, "strata") for name in as_list(strata)))
    candidates = choose(claims.columns, claims.claimed, terms, always, exclude, categorical)
    return assemble(SurvivalColumns(frame, roles, layers, event_value, file_notes(frame)), candidates, missing)


def response_study(
    data: object,
    *,
    response: object,
    family: OutcomeRule = _YES_OR_NO,
    event_value: object = None,
    trials: object = None,
    offset: object = None,
    terms: object = None,
    always: object = None,
    exclude: object = None,
    categorical: object = None,
    missing: str = "drop",
    weights: object = None,
) -> Study:
    """Validate and encode a table for a generalised linear model."""
    check_choice("missing", missing, RULES)
    frame = _table(data)
    claims = _Claims(frame)
    roles = claims.roles({"response": response}, trials=trials, offset=offset, weights=weights)
    candidates = choose(claims.columns, claims.claimed, terms, always, exclude, categorical)
    outcome = ResponseColumns(frame, roles, family, event_value, file_notes(frame))
    return assemble(outcome, candidates, missing)


def _table(data: object) -> pd.DataFrame:
    frame = read_table(data)
    if not len(frame):
        raise InputError("The table has no rows. Check that it is the right file, and the right sheet.")
    return frame


class _Claims:
    """Which option each of the outcome's columns was given for."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.columns = Lookup(frame.columns.tolist(), "column")
        self.claimed: dict[str, str] = {}

    def claim(self, name: object, role: str) -> str:
        if not isinstance(name, str | int | np.integer):
            raise InputError(f"`{role}` must be the name of a column, not a {type(name).__name__}.")
        column = self.columns.name(str(name))
        if (first := self.claimed.setdefault(column, role)) != role:
            raise InputError(f"Column {quote(column)} is given as both `{first}` and `{role}`. Give it once.")
        return column

    def roles(self, required: dict[str, object], **optional: object) -> dict[str, str]:
        given = required | {role: name for role, name in optional.items() if name is not None}
        return {role: self.claim(name, role) for role, name in given.items()}
