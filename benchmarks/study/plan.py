"""What a study runs."""

from dataclasses import dataclass

from .laplace import CASES, compare
from .methods import trial
from .scenarios import Scenario, scenarios


@dataclass(frozen=True)
class Block:
    scenarios: list
    replicates: int
    sweeps: int
    methods: tuple


# On narrow tables the default is the conventional prior. On wide ones the robust prior's models grow huge.
NARROW = ("auto", "robust", "pimom", "bic", "lasso")
WIDE = ("auto", "adaptive", "conventional", "pimom", "lasso")
FULL = [
    Block(scenarios(30), 25, 128, NARROW),
    Block(scenarios(1000), 12, 64, (*WIDE, "bic")),
    Block(scenarios(10_000), 6, 64, WIDE),
]
QUICK = [Block(scenarios(30), 2, 32, NARROW), Block([Scenario(300, censoring="heavy")], 2, 32, WIDE)]


def trials(blocks, scale):
    """Ordered so that a study stopped early has done the same share of every block."""
    shares = {
        (trial, scenario, replicate, method, block.sweeps): replicate / block.replicates
        for block in blocks
        for replicate in range(max(2, round(block.replicates * scale)))
        for scenario in block.scenarios
        for method in block.methods
    }
    return sorted(shares, key=shares.get)


def comparisons(quick):
    cases = [case for case in CASES if case.source == "normal" and case.events] if quick else CASES
    return [(compare, case, replicate) for case in cases for replicate in range(1 if quick else case.replicates)]
