"""Opening a saved result."""

from __future__ import annotations

import os

from bayesift.decision import Decision
from bayesift.posterior import Posterior
from bayesift.storage import archive
from bayesift.storage.contents import SavedPosterior


def load(path: str | os.PathLike[str]) -> Posterior | Decision:
    """Open a file written by `save`. It holds only numbers and text, so opening it runs no code."""
    with archive.reading(path) as saved:
        return Posterior(saved.state()) if isinstance(saved, SavedPosterior) else Decision.from_saved(saved)
