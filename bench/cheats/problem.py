"""A problem stated twice: as a file for dpgpd, and in NumPy for the judge.

Arrays have a row for each state, action or noise, and episodes on their last axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rng = np.random.Generator
Draw = Callable[[Rng, int], Array]
Policy = Callable[[Array], Array]
# From states, actions and noise to the path through one step, as (state, moment, episode), both ends included.
Flow = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True)
class Signal:
    """With "ever", "max" and "min", `value` is given a step's whole path, and otherwise one moment."""

    text: str
    over: Literal["sum", "average", "final", "ever", "max", "min"]
    value: Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Budget:
    name: str
    signal: Signal
    bound: float
    side: Literal["at_most", "at_least"] = "at_most"
    chance: bool = True


@dataclass(frozen=True)
class Action:
    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Problem:
    horizon: int
    plant: str  # the file's top-level keys for the step, the states and the noise
    actions: Sequence[Action]
    start: Draw
    noise: Draw
    flow: Flow
    sense: Literal["minimize", "maximize"]
    objective: Signal
    budgets: Sequence[Budget]
    witness: Policy  # affine, and keeps the budgets if the problem was made solvable
    observed: int | None = None  # rows past these hold per-episode noise, which no policy sees

    @property
    def runs_on(self) -> bool:
        return self.objective.over == "average"

    def toml(self) -> str:
        lines = ["discount = 1", f"horizon = {self.horizon}", *map(str.strip, self.plant.strip().splitlines())]
        for action in self.actions:
            lines += ["", "[[action]]", f'name = "{action.name}"', f"min = {action.low}", f"max = {action.high}"]
        lines += ["", "[objective]", f'{self.sense} = "{self.objective.text}"', f'over = "{self.objective.over}"']
        for budget in self.budgets:
            lines += ["", "[[constraint]]", f'name = "{budget.name}"', f'value = "{budget.signal.text}"']
            lines += [f'over = "{budget.signal.over}"', f"{budget.side} = {budget.bound}"]
        return "\n".join(lines) + "\n"
