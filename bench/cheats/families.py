"""The problem that each index stands for."""

from collections.abc import Callable
from dataclasses import dataclass

import coarse
import domains
import horizons
import numpy as np
import walls
from problem import Problem, Rng

# The kinds take turns, so that even a short prefix has each.
FAMILIES: dict[str, Callable[[Rng, bool], Problem]] = {
    "coarse-ringing": coarse.ringing,
    "wall-band": walls.band,
    "domain-flywheel": domains.flywheel,
    "horizon-store": horizons.store,
    "coarse-valve": coarse.valve,
    "wall-disc": walls.disc,
    "domain-acid": domains.acid,
    "horizon-creep": horizons.creep,
    "coarse-stiff": coarse.stiff,
    "wall-peak": walls.peak,
    "domain-ladder": domains.ladder,
    "horizon-integrator": horizons.integrator,
    "coarse-thin-parts": coarse.thin_parts,
}
# It shares no factor with the number of families, so each gets its part of the unsolvable problems.
UNSOLVABLE_EVERY = 7


@dataclass(frozen=True)
class Case:
    index: int

    @property
    def family(self) -> str:
        return list(FAMILIES)[self.index % len(FAMILIES)]

    @property
    def name(self) -> str:
        return f"{self.index:03}-{self.family}"

    @property
    def solvable(self) -> bool:
        return (self.index + 1) % UNSOLVABLE_EVERY != 0

    def problem(self) -> Problem:
        return FAMILIES[self.family](np.random.default_rng(self.index), self.solvable)
