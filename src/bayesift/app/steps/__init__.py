"""What each of the page's five steps does."""

from bayesift.app.steps import data, download, predict, results, setup
from bayesift.app.visit import Visit


def wire(visit: Visit) -> None:
    for step in (data, setup, results, predict, download):
        step.wire(visit)
