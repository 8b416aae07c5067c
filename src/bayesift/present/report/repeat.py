"""Python that repeats an analysis."""

from __future__ import annotations

from bayesift.choices import FAMILY_LISTINGS, keyword_for
from bayesift.inference.record import MOST_LISTED
from bayesift.present import causes, clusters
from bayesift.present.document import Block, Facts, Paragraph
from bayesift.present.posterior import BasePosterior
from bayesift.present.report.parts import section
from bayesift.present.text import literal
from bayesift.scores.evidence import Evidence
from bayesift.scores.priors import ModelPrior
from bayesift.search.base import Search


@section("To repeat it")
def settings(fit: BasePosterior) -> list[Block]:
    prices = " and its prices as costs" if fit.has_costs else ""
    cut = "" if fit.converged else ", unless it runs for longer or shorter than this search did"
    return [
        Paragraph(f"With the same table as data{prices}, this gives the same numbers{cut}."),
        Paragraph(call(fit), "code"),
        Facts({"Software": ", ".join(f"{name} {version}" for name, version in fit.versions.items())}),
    ]


def call(fit: BasePosterior) -> str:
    """Python source that repeats the analysis."""
    encoder, candidates = fit.encoder, _candidates(fit)
    given: dict[str, object] = {
        **keyword_for(fit.family),
        **fit.coding.columns,
        **clusters.keywords(fit.coding),
    }
    events = list(fit.coding.event_values)
    given |= {
        "event_value": events if len(events) > 1 else fit.coding.event_label,
        "order": [value for values in fit.coding.grades for value in values],
        "strata": list(encoder.strata_columns),
        **candidates,
        "always": list(fit.always),
        "categorical": list(encoder.variables.factors),
        "missing": "impute" if encoder.draws_gaps else "median" if encoder.impute else "drop",
    }
    lines = ["data,", *(f"{name}={literal(value)}," for name, value in given.items() if value)]
    lines += [f"{name}={literal(value)}," for name, value in causes.keywords(fit._record).items()]
    if encoder.marks is not None:
        lines.append(f"missing_values={encoder.marks.as_keyword()!r},")
    if not candidates:
        lines.append(
            f"terms=terms,  # the first {fit._record.terms.n_candidates:,} names in this fit's inclusion.index"
        )
    if fit.has_costs:
        lines.append("costs=costs,")
    automatic = causes.differing_settings(fit._state)
    for name, source in fit.settings.items():
        if name in automatic:
            continue
        option = getattr(fit._record.settings, name, None)
        if isinstance(option, Evidence | ModelPrior | Search):
            source = f"bs.{source}" if vars(option) else repr(option.name)
        lines.append(f"{name}={source},")
    arguments = "".join(f"    {line}\n" for line in lines)
    return f"import bayesift as bs\n\nfit = bs.{FAMILY_LISTINGS[fit.family].analysis}(\n{arguments})"


def _candidates(fit: BasePosterior) -> dict[str, list[str]]:
    """The terms by name, or else by what the table has besides. Nothing if both lists are too long to print."""
    terms, unused = fit.inclusion.index[: fit._record.terms.n_candidates].tolist(), fit._record.unused
    if len(terms) <= MOST_LISTED:
        return {"terms": terms}
    formulas = [term for term in terms if term not in fit.encoder.variables]
    if unused is None or len(unused) + len(formulas) > MOST_LISTED:
        return {}
    excluded = [name for name in unused if name not in fit.coding.identifiers]
    return {"terms": [".", *formulas] if formulas else [], "exclude": excluded}
