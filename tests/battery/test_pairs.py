"""Every pair of options meets here, in small studies.

In CI each mix takes one of the checks that repeat the analysis, in turn. BAYESIFT_BATTERY=2 gives every mix every
check, and BAYESIFT_BATTERY=3 does so for every triple of options.
"""

import functools

import pytest
from battery import checks
from battery.studies import IS_THOROUGH, MIXES, OPTIONS, Study, label

from bayesift.options import KEYWORDS

NOT_OPTIONS_OF_THE_MODEL = {"data", "jobs", "progress", "seed"}
ONLY_READ_THE_TABLE = {"terms", "exclude", "categorical", "missing", "missing_values", "start", "competing"}
ONLY_FOR_DECISIONS = {"horizon", "payoffs", "splits", "validation_share"}
ONLY_FOR_THE_PRIOR = {"censor_time"}

pytestmark = pytest.mark.filterwarnings("ignore::bayesift.InputWarning")


def is_long(options, check):
    """Saving and validating draw from several models, which is slow with many columns and another slow option."""
    slow = {name for name in options if OPTIONS[name].is_slow}
    refits = check in (checks.saved_fits_have_the_same_numbers, checks.validation_is_no_kinder_than_new_rows)
    return refits and len(slow) > 1 and bool(slow & {"width", "many levels"}) and not IS_THOROUGH


def cases():
    for turn, mix in enumerate(MIXES):
        longest = [checks.REPEATS[turn % len(checks.REPEATS)]]
        if IS_THOROUGH:
            longest = [*checks.REPEATS, checks.the_report_says_what_python_does]
        for check in [*checks.CHECKS, *longest]:
            marks = [pytest.mark.long] if is_long(mix[1], check) else []
            yield pytest.param(mix, check, id=f"{label(mix)}: {check.__name__}", marks=marks)


@functools.lru_cache(maxsize=1)
def fitted(family, options):
    study = Study(family, options, checks.SMALL)
    return study, study.fit()


@pytest.mark.parametrize(("mix", "check"), list(cases()))
def test_a_small_study(mix, check):
    check(*fitted(*mix))


def test_every_keyword_is_in_the_battery():
    used = {name for mix in MIXES for name in Study(*mix, n=40).keywords}
    excused = NOT_OPTIONS_OF_THE_MODEL | ONLY_READ_THE_TABLE | ONLY_FOR_DECISIONS | ONLY_FOR_THE_PRIOR
    assert set().union(*KEYWORDS.values()) - used <= excused
    assert {name for _, options in MIXES for name in options} == set(OPTIONS)
