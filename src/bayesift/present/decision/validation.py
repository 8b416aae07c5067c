"""A decision's validation as users get it."""

from __future__ import annotations

import pandas as pd

from bayesift.assess.measures import ValidationScores
from bayesift.present.document import Block, Paragraph, table
from bayesift.present.validation import BaseValidation

_HEADINGS = {"utility": "Utility", "se": "Error", "gain": "Gain over nothing", "gain_se": "Its error", "auc": "AUC"}


class DecisionValidation(BaseValidation):
    """Money per case on rows that the search had not seen. It prints as its table.

    Attributes:
        scores: By what is collected: "chosen", "everything" (if it can be fitted) and "nothing". The columns are
            `utility`, its `gain` over collecting nothing, their standard errors `se` and `gain_se`, and `auc`.
        choices: What the search chose in each fold, as `terms` and `cutoff`, and its `utility` on the rows left out.
        utility: That of the chosen variables.
        gain: That of the chosen variables, over collecting nothing.
    """

    headline, group_scores = "chosen", ("gain",)

    def __init__(self, numbers: ValidationScores) -> None:
        super().__init__(numbers, numbers.notes)
        assert numbers.choices is not None
        self.scores, self.choices = numbers.scores, numbers.choices
        self.utility, self.gain = float(self.scores["utility"]["chosen"]), float(self.scores["gain"]["chosen"])

    def with_errors(self) -> pd.DataFrame:
        return self.scores

    def _blocks(self) -> list[Block]:
        shown = self.scores.rename(columns=_HEADINGS)
        return [
            Paragraph(self.title, "title"),
            table(shown, "Money per case, with standard errors.", dict.fromkeys(shown, "{:z,.3f}".format), "Collected"),
            *(Paragraph(note, "note") for note in self.messages),
        ]
