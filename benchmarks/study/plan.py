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


FULL = [Block(scenarios(30), 25, 128), Block(scenarios(1000), 12, 64), Block(scenarios(10_000), 6, 64)]
QUICK = [Block(scenarios(30), 2, 32), Block([Scenario(300, censoring="heavy")], 2, 32)]


def trials(blocks, scale):
    """Ordered so that a study stopped early has done the same share of every block."""
    shares = {
        (trial, scenario, replicate, method, block.sweeps): replicate / block.replicates
        for block in blocks
        for replicate in range(max(2, round(block.replicates * scale)))
        for scenario in block.scenarios
        for method in _methods(scenario)
    }
    return sorted(shares, key=shares.get)


def _methods(scenario):
    """Where events are fewest for the columns, the default also runs with the model prior that its warning suggests."""
    return [*METHODS, "sparse"] if scenario.p > scenario.n and scenario.censoring == "heavy" else METHODS


def comparisons(quick):
    cases = [case for case in CASES if case.source == "normal" and case.events] if quick else CASES
    return [(compare, case, replicate) for case in cases for replicate in range(1 if quick else case.replicates)]
