"""What a study runs."""

from dataclasses import dataclass

from .laplace import CASES, compare
from .methods import METHODS, trial
from .scenarios import Scenario, scenarios


@dataclass(frozen=True)
class Block:
    scenarios: list
    replicates: int
    sweeps: int


FULL = [Block(scenarios(30), 40, 128), Block(scenarios(1000), 12, 64), Block(scenarios(10_000)[:6], 4, 64)]
QUICK = [Block(scenarios(30), 2, 32), Block([Scenario(300)], 2, 32)]


def trials(blocks, scale):
    """Ordered so that a study stopped early has done the same share of every block."""
    shares = {
        (trial, scenario, replicate, method, block.sweeps): replicate / block.replicates
        for block in blocks
        for replicate in range(max(2, round(block.replicates * scale)))
        for scenario in block.scenarios
        for method in METHODS
    }
    return sorted(shares, key=shares.get)


def comparisons(quick):
    cases = [case for case in CASES if case.source == "normal" and case.events] if quick else CASES
    return [(compare, case, replicate) for case in cases for replicate in range(1 if quick else case.replicates)]
