"""The report's account of each validation."""

from __future__ import annotations

from bayesift.data.names import quote
from bayesift.present.document import Block, Paragraph, Section
from bayesift.present.plots.svg import picture
from bayesift.present.plots.validation import ValidationPlots
from bayesift.present.validation import BaseValidation


def with_figures(plots: ValidationPlots, found: BaseValidation, tables: list[Block]) -> Section:
    """How the validation was done, its tables, and its figures."""
    design, repeated = found.design, "The whole analysis, selection included, was repeated without each"
    title, how = (
        "Validation",
        f"The rows were split into {found.folds} folds. {repeated} fold, and scored on that fold.",
    )
    if design.by is not None:
        title = f"Validation by {design.by}"
        how = f"The column {quote(design.by)} has {found.folds} groups. {repeated} group, and scored on that group."
    elif design.cohort is not None:
        title, how = "External validation", f"{found.title}. The fit was scored as it stands, with nothing refitted."
    blocks = [Paragraph(how), *(Paragraph(note, "note") for note in found.messages), *tables]
    if found.groups is not None:
        captions = {found.group_scores[0]: "How the result holds from group to group."}
        if "observed_expected" in found.group_scores and found.groups["observed_expected"].notna().any():
            captions["observed_expected"] = "Each group's risk against that predicted. Above 1, its patients did worse."
        for score, caption in captions.items():
            blocks.append(picture(lambda: plots.groups(found, score), caption))  # noqa: B023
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
