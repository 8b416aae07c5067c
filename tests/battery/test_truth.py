"""The same mixes of options, in studies that are large enough to show the truth."""

import pytest
from battery import checks
from battery.studies import MIXES, label


@pytest.mark.filterwarnings("ignore::bayesift.InputWarning")
@pytest.mark.parametrize("mix", MIXES, ids=label)
def test_a_large_study_finds_the_truth(mix):
    checks.a_large_study_finds_the_truth(*mix)
