"""The plain content of each earlier format, rewritten as that of the next, and what those formats gave away.

A field added since with a default needs nothing here. One that is renamed, retyped or has no default does.
"""

from __future__ import annotations

import ast
import math
import re
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.assess.measures import Curves
from bayesift.assess.selection import WITH_COSTS, WITHOUT_COSTS
from bayesift.inference.record import BaseRecord
from bayesift.messages import Message, Setting, say
from bayesift.storage.codec import CLASS_KEY, encode
from bayesift.storage.recoding import FEWEST_FOR_PERCENTILES

Tree = dict[str, Any]
AnyRecord = TypeVar("AnyRecord", bound=BaseRecord)


def upgrade(content: Tree, kind: str, version: int) -> Tree:
    if version == 1:
        content = _posterior_from_1(content) if kind == "posterior" else _decision_from_1(content)
    if version <= 2:
        content = _posterior_from_2(content) if kind == "posterior" else _decision_from_2(content)
        content["record"]["early_format"] = version
    return content


def with_disclosure_warning(record: AnyRecord, n_rows: int) -> AnyRecord:
    """Without the rows, what an earlier format gave away cannot be mended, so the record opens by saying so."""
    warning = known_disclosure(record, n_rows)
    if warning is None and record.early_format is not None:
        warning = say(
            "This fit was saved by a version of bayesift before 0.3, which did not pool rare levels, rare causes or"
            " columns that single a patient out. Repeat the analysis on the data to get one that is safe to share."
        )
    if warning is None or warning in record.warnings:
        return record
    return replace(record, warnings=(warning, *record.warnings))


def known_disclosure(record: BaseRecord, n_rows: int) -> Message | None:
    """What a result from a file of format 1 is known to tell about single patients."""
    roles, encoder = record.coding.columns, record.encoder
    if record.early_format != 1:
        return None
    if "time" in roles:
        what = "a baseline hazard with a step for each event"
    elif any(piece.knots for recipe in encoder.recipes.values() for piece in recipe):
        what = "a spline whose outer knots are the most extreme values"
    elif n_rows < FEWEST_FOR_PERCENTILES or "weights" in roles or encoder.impute:
        what = "percentiles that may rest on a few rows"
    else:
        return None
    return say(
        "This fit was saved by bayesift 0.1 and holds {what}, which can give single patients away."
        " Repeat the analysis on the data to get one that is safe to share.",
        what=what,
    )


def _posterior_from_2(content: Tree) -> Tree:
    kept = content["kept"]
    kept["baseline"] = [[choice, baseline | {"steps": baseline}] for choice, baseline in kept.get("baseline", ())]
    kept["points"] = [[choice, scale | {"risk_scale": scale}] for choice, scale in kept.get("points", ())]
    kept["diagnostics"] = [[model, _checks_from_words(checks)] for model, checks in kept.get("diagnostics", ())]
    scores = {tuple(model): values for model, values in kept.get("scoring", ())}
    kept["deviances"] = [[list(model), values[:2]] for model, values in scores.items()]
    kept["selection"] = _selection_from_2(content["record"], scores, kept.get("accuracy"))
    renamed = {"scoring": "deviances", "accuracy": "selection"}
    refused = [entry | {"name": renamed.get(entry["name"], entry["name"])} for entry in content["refused"]]
    refused = [entry for entry in refused if not (entry["name"] == "selection" and kept["selection"])]
    return content | {"refused": refused, "causes": list(map(_posterior_from_2, content.get("causes", ())))}


def _checks_from_words(checks: Tree) -> Tree:
    """Format 1 has the fitted dispersion and the remedy only as sentences, which saving it again as format 2 kept."""
    text = " ".join(checks.get("notes", ()))
    if found := re.match(r"(Theta|The residual standard deviation) is ([\d,.e+-]*\d|inf)", text):
        value = float(found[2].replace(",", ""))
        return checks | {"fitted_dispersion": value if found[1] == "Theta" else value**2}
    if "family='negative-binomial'" in text:
        return checks | {"remedy": encode(say("Use {family}.", family=Setting("family", "negative-binomial")))}
    return checks


def _selection_from_2(record: Tree, scores: dict[Model, Floats], accuracy: Tree | None) -> Tree | None:
    """These were scores of models that had seen every row."""
    packed, prices = record["found"]["models"], record["pricing"]
    models = {WITH_COSTS: tuple(packed["terms"][: packed["sizes"][0]].tolist())}
    models |= {WITHOUT_COSTS: tuple(prices["free_best"])} if prices else {}
    log_score = {label: float(scores[model][2]) for label, model in models.items() if model in scores}
    selection = {"log_score": log_score, "accuracy": {}, "error": math.nan, "repeats_selection": False}
    if accuracy:
        by_label = {WITH_COSTS: accuracy["with_costs"], WITHOUT_COSTS: accuracy["without_costs"]}
        selection |= {"accuracy": by_label, "error": accuracy["error"]}
    return selection if log_score or accuracy else None


def _decision_from_2(content: Tree) -> Tree:
    no_curves = encode(Curves.of({}, None, is_risk=True))
    return content | {"validations": [{"curves": no_curves} | found for found in content["validations"]]}


def _posterior_from_1(content: Tree) -> Tree:
    kept: Tree = {}
    refused = []
    for part in content["parts"]:
        name, model = part["name"], part["model"]
        if "refused" in part:
            refused.append({"name": name, "choice": model, "reason": part["refused"]})
        elif model is None:
            kept[name] = _part_from_1(name, part["value"])
        else:
            kept.setdefault(name, []).append([model, _part_from_1(name, part["value"])])
    record = _record_from_1(content["record"])
    record["settings"] = {name: _setting_from_1(source) for name, source in record["settings"].items()}
    return {"record": record, "kept": kept, "refused": refused}


def _setting_from_1(source: str) -> object:
    """Format 1 kept each setting as Python source, such as "Sparse(expected_size=5)". It is parsed, never run."""

    def plain(node: ast.expr) -> object:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return {CLASS_KEY: node.func.id, **{str(keyword.arg): plain(keyword.value) for keyword in node.keywords}}
        return math.inf if isinstance(node, ast.Name) and node.id == "inf" else ast.literal_eval(node)

    return plain(ast.parse(source, mode="eval").body)


def _part_from_1(name: str, value: Any) -> Any:
    if name == "diagnostics" and (tests := value["proportional_hazards"]):
        chisq, df, p = tests["values"].T
        table = _frame({"chisq": chisq, "df": df.astype(np.int64), "p": p}, tests["terms"], "term")
        return value | {"proportional_hazards": table}
    return value


def _decision_from_1(content: Tree) -> Tree:
    validations = [
        {
            "design": {name: content["record"][name] for name in ("n_rows", "n_events")}
            | {"folds": len(found["choices"]["terms"])},
            "scores": _frame(found["scores"], found["collected"]),
            "choices": _frame(found["choices"]),
        }
        for found in content["validations"]
    ]
    changes = content["sensitivity"]
    return {
        "record": _record_from_1(content["record"]),
        "validations": validations,
        "sensitivity": changes and _frame(changes),
    }


def _record_from_1(record: Tree) -> Tree:
    """What the records of posteriors and decisions have in common."""
    parts = {"encoder": _encoder_from_1(record["encoder"]), "coding": _coding_from_1(record["coding"])}
    return {"unused": None} | record | parts


def _coding_from_1(coding: Tree) -> Tree:
    """Format 1 kept only the events' labels joined by "or"."""
    joined, labels = coding["event_label"], coding["counts"]
    events = [joined] if joined in labels else [label for label in labels if f" or {label} or " in f" or {joined} or "]
    return coding | {"event_values": events}


def _encoder_from_1(encoder: Tree) -> Tree:
    names, factors = encoder["variables"], encoder["factors"]
    summaries = np.full((len(names), 3), np.nan)
    summaries[[name not in factors for name in names]] = np.array(encoder["median_low_high"], float).T
    for recipe in encoder["recipes"].values():
        for piece in recipe:
            piece["levels"] = factors[piece["expression"]]["levels"] if piece["factor"] else []
    variables = {"names": names, "factors": factors, "summaries": summaries}
    return encoder | {"names": encoder["terms"], "variables": variables}


def _frame(columns: Tree, index: list[str] | None = None, index_name: str | None = None) -> Tree:
    arrays = {name: np.array(cells) if isinstance(cells[0], float) else cells for name, cells in columns.items()}
    return {"index_name": index_name, "index": index, "columns": arrays}
