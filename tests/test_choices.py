from typing import get_args

from bayesift import choices
from bayesift.scores.evidence import EVIDENCES
from bayesift.search.strategies import SEARCHES


def test_every_registered_class_is_offered():
    # The expanding prior suits one family alone, so it is reached through "auto".
    assert set(get_args(choices.EvidenceName)) == set(EVIDENCES) - {"expanding"}
    assert set(get_args(choices.SearchName)) == set(SEARCHES)
