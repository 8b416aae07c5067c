"""Step 5: the report, the tables, the saved fit and the code."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pandas as pd
from shiny import reactive
from starlette.responses import PlainTextResponse, Response

import bayesift as bs
from bayesift.app.page import fill
from bayesift.app.result import AppResult
from bayesift.app.visit import Visit
from bayesift.app.wording import in_words
from bayesift.app.worker import Failure
from bayesift.data.files.output import to_csv
from bayesift.errors import InputError

if TYPE_CHECKING:
    from bayesift.present.validation import BaseValidation

Tables = dict[str, Callable[[], pd.DataFrame | None]]


def wire(visit: Visit) -> None:
    scratch = visit.files.folder / "download"
    makers: dict[str, Callable[[AppResult], bytes]] = {
        "report.html": lambda result: result.report_html().encode(errors="replace"),
        "chart.html": partial(_chart, scratch),
        "tables.zip": _zipped_tables,
        "fit.bayesift": lambda result: _written(scratch, result.fit.save),
        "private.bayesift": lambda result: _written(scratch, partial(result.fit.save, with_data=True)),
        "analysis.py": lambda result: result.code.encode(),
    }

    async def answer(name: str) -> Response:
        with reactive.isolate():
            result = visit.result()
        if result is None:
            return PlainTextResponse("There is no result yet.", 404)
        try:
            content = await visit.workers["download"].do(
                f"Preparing {result.file_name(name)}", partial(makers[name], result)
            )
        except (InputError, Failure) as error:
            await visit.session.send_custom_message("problem", {"control": "download", "text": in_words(error)})
            return PlainTextResponse("The file could not be made.", 409)
        disposition = f"attachment; filename*=UTF-8''{quote(result.file_name(name))}"
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
        return Response(content, headers=headers, media_type="application/octet-stream")

    def links() -> str:
        result = visit.result()
        return fill("download.html", "links", result, visit.address) if result else fill("notices.html", "needs_result")

    visit.files.downloads.update({name: partial(answer, name) for name in makers})
    visit.output("downloads", links)


def _written(path: Path, write: Callable[[Path], object]) -> bytes:
    try:
        write(path)
        return path.read_bytes()
    finally:
        path.unlink(missing_ok=True)


def _chart(path: Path, result: AppResult) -> bytes:
    if not isinstance(result.fit, bs.Posterior):
        raise InputError("A utility fit has no chart of points.")
    return _written(path, result.fit.points(times=result.times(), units=result.units).write)


def _tables(fit: bs.Posterior | bs.Decision) -> Tables:
    tables = _posterior_tables(fit) if isinstance(fit, bs.Posterior) else _decision_tables(fit)
    return tables | _validation_tables(fit)


def _validation_tables(fit: bs.Posterior | bs.Decision) -> Tables:
    """Those of each validation that has been run. A second one's names end in 2, and so on."""
    tables: Tables = {}
    for count, found in enumerate(fit.validations, start=1):
        ending = f"_{count}" if count > 1 else ""
        tables[f"validation{ending}"] = partial(_titled, found)
        for name in ("calibration", "net_benefit", "groups"):
            tables[f"{name}{ending}"] = partial(getattr, found, name)
    return tables


def _titled(found: BaseValidation) -> pd.DataFrame:
    return found.with_errors().assign(validation=found.title, horizon=found.horizon)


def _decision_tables(decision: bs.Decision) -> Tables:
    return {
        "models": lambda: decision.models,
        "importance": decision.importance.to_frame,
        "equation": decision.equation,
        "prices": decision.prices,
        "validation": lambda: _titled(decision.validate()),
        "sensitivity": decision.sensitivity,
    }


def _posterior_tables(fit: bs.Posterior) -> Tables:
    from bayesift.present import causes

    tables: Tables = {
        "inclusion": lambda: fit.inclusion,
        "models": lambda: fit.models,
        "coefficients": fit.coefficients,
        "variables": lambda: fit.variables,
        "contrasts": fit.contrasts,
        "equation": fit.equation,
        "inclusion_by_other_cause": partial(causes.inclusion_table, fit._state),
        "sensitivity": lambda: fit._state.sensitivity,
    }
    if fit.has_data:
        tables["characteristics"] = lambda: fit.characteristics().in_words()
    if fit.follow_up is not None:
        tables["proportional_hazards"] = lambda: fit.diagnostics().proportional_hazards
    if fit.ratio_name:
        tables["ratios"] = fit.ratios
    if fit.has_costs:
        tables |= {
            "prices": fit.prices,
            "frontier": fit.frontier,
            "cost_path": fit.cost_path,
            "comparison": fit.comparison,
        }
    return tables


def _zipped_tables(result: AppResult) -> bytes:
    """The byte-order mark tells spreadsheets the encoding."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, make in _tables(result.fit).items():
            try:
                table = make()
            except InputError as error:
                archive.writestr(f"{name}.txt", f"This table could not be made. {in_words(error)}\n")
                continue
            if table is None:
                continue
            text = to_csv(table, index=not isinstance(table.index, pd.RangeIndex))
            archive.writestr(f"{name}.csv", text.encode("utf-8-sig", errors="replace"))
    return file.getvalue()
