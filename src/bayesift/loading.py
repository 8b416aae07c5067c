"""Opening a saved result."""

from __future__ import annotations

import os

from bayesift.decision import Decision
from bayesift.messages import say
from bayesift.posterior import Posterior
from bayesift.storage import archive
from bayesift.storage.contents import SavedPosterior
from bayesift.storage.private import PrivateDecision, PrivatePosterior


def load(path: str | os.PathLike[str]) -> Posterior | Decision:
    """Open a file written by `save`. It holds only numbers and text, so opening it runs no code."""
    with archive.reading(path) as saved:
        result: Posterior | Decision
        if isinstance(saved, SavedPosterior | PrivatePosterior):
            result = Posterior(saved.state())
        else:
            result = Decision._from_saved(saved)
    if isinstance(saved, PrivatePosterior | PrivateDecision):
        result._add_note(say("This is a private copy: its file holds every patient's row. Save it again to share it."))
    return result
