"""What `cox`, `parametric` and `glm` return: the tables of `present/posterior.py`, figures, a report and a file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bayesift.present.posterior import BasePosterior

if TYPE_CHECKING:
    from bayesift.assess.compare import ComparedModel
    from bayesift.present.plots import PosteriorPlots
    from bayesift.storage.contents import SavedPosterior
    from bayesift.storage.private import PrivatePosterior


class Posterior(BasePosterior):
    """The posterior over models and their coefficients, on the user's scale and under the user's names.

    `using` is "average", "best", "median", "full" or a list of terms. Every member works on a loaded fit too, except
    `characteristics`, other models than those four, and checks that were not run before saving, which need the data.

    Attributes:
        family: "cox", "matched", or the `family` of `glm` or the `distribution` of `parametric`.
        title: Such as "Cox regression of death over time".
        best_model: The most probable model's terms.
        median_model: The terms with probability above one half, or the nearest allowed model.
        always: The forced terms.
        n_rows: The rows used, frequency weights counted.
        n_events: Their events or successes; None for other outcomes.
        sample_size: The rows, events and candidates, in words.
        converged: Whether the search met its tolerance.
        warnings: What the summary opens with.
        notes: The warnings, then sentences on what was done to the data.
        messages: The same as data, for an interface to word.
        search: How the models were searched.
        settings: Each keyword that decides the answer, as Python source.
        default_using: What predicts by default: "average", or "best" if the budget cannot buy all that that reads.
        evidence: The evidence's name.
        model_prior: The model prior's name.
        versions: Of Python, bayesift and the numerical libraries, when the analysis ran.
        coding: The outcome's columns and labels.
        encoder: How rows are encoded; `encoder.variables` describes each source column.
        ratio_name: Such as "hazard ratio" or "odds ratio"; None for a linear regression.
        follow_up: For survival, the last follow-up time; for a loaded fit, the time at which its curves end.
        has_data: False for a loaded fit.
        has_costs: Whether there are costs; `budget` and `cost_weight` are None without them.
    """

    @property
    def plot(self) -> PosteriorPlots:
        """Matplotlib figures."""
        from bayesift.present.plots import PosteriorPlots

        return PosteriorPlots(self)

    def report_html(self, **options: Any) -> str:
        """The report as text.

        It shows the checks that have been run. `validate=True` and `sensitivity=True` run those first, and False leaves
        them out. `title` names it, `times` are those of its predictions, and `description` and `units` (by column)
        tell its readers about the data.
        """
        from bayesift.present.report import report_html
        from bayesift.present.validation import Validation
        from bayesift.storage.sharing import shareable_state, shareable_validation

        # These two repeat the analysis, so they start from the original and not from its shareable form.
        for name, run in (("validate", self.validate), ("sensitivity", self.sensitivity)):
            if options.get(name) is True:
                options[name] = run()
        shared = shareable_state(self._state)
        if isinstance(given := options.get("validate"), Validation) and given.design.may_be_kept:
            shared.validations.setdefault(given.design, shareable_validation(given._numbers, shared.record))
        return report_html(Posterior(shared), **options)

    def _shared(self) -> SavedPosterior:
        from bayesift.storage.contents import SavedPosterior
        from bayesift.storage.sharing import check_safe_to_save, shareable_state

        check_safe_to_save(self._record, self.n_rows, self._record.counts.groups)
        return SavedPosterior.of(shareable_state(self._state))

    def _private(self) -> PrivatePosterior:
        from bayesift.storage.private import PrivatePosterior

        return PrivatePosterior.of(self._state)

    def _compared(self) -> ComparedModel:
        from bayesift.assess.compare import ComparedModel

        return ComparedModel.of_posterior(self._state)
