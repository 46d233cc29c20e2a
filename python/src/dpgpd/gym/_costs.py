"""What a user may give as a cost, and how each step and each episode is scored."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._errors import InputError
from .._problem import Problem
from .._results import Floats

Source = str | Callable[[Any, Any, dict[str, Any]], Any]

# An episode's value, as a problem file defines it. The steps after an early end count as 0 in a sum or an average.
OVERS: dict[str, Callable[[Floats, int, float], Any]] = {
    "sum": lambda values, horizon, discount: values @ discount ** np.arange(len(values)),
    "average": lambda values, horizon, discount: values.sum() / horizon,
    "ever": lambda values, horizon, discount: values.any(),
    "final": lambda values, horizon, discount: values[-1],
    "max": lambda values, horizon, discount: values.max(),
    "min": lambda values, horizon, discount: values.min(),
}


@dataclass(frozen=True)
class Cost:
    """A value of each step, and a budget on it. `over`, `at_most`, `at_least` and `worst` are as in a problem file.

    The value is a key of `info`, which counts as 0 in a step that lacks it; or "reward", "loss" (minus the reward),
    "terminated" or Safety-Gymnasium's "cost"; or a function of (observation, action, info), with the observation
    and the info that the step returned. `binary` tells `learn` whether every step's value is 0 or 1.
    """

    value: Source
    at_most: float | None = None
    _: KW_ONLY
    over: str = "sum"
    at_least: float | None = None
    worst: float | None = None
    binary: bool | None = None

    def __post_init__(self) -> None:
        if self.over not in OVERS:
            raise InputError(f"over is one of {', '.join(OVERS)}, and not {self.over!r}")
        if not all(bound is None or isinstance(bound, numbers.Real) for bound in (self.at_most, self.at_least)):
            raise InputError("a cost is a key or a function, and then a number that bounds it")
        if callable(self.value):
            _check_signature(self.value)
        elif not isinstance(self.value, str):
            raise InputError(f"a cost's value is a key of info or a function, and not {self.value!r}")

    def constrain(self, problem: Problem, name: str, value: Any) -> None:
        if (self.at_most is None) == (self.at_least is None):
            raise InputError(f'the cost "{name}" needs one bound, as in costs={{"{name}": 25}} or costs={{"{name}": (function, 25)}}')
        over = None if self.over == "sum" else self.over
        problem.constrain(name, value, over=over, worst=self.worst, at_most=self.at_most, at_least=self.at_least)


Costs = Mapping[str, float | tuple[Source, float] | Source | Cost]


def _check_signature(function: Callable[..., Any]) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        return
    try:
        signature.bind(None, None, None)
    except TypeError:
        raise InputError(f"a cost function is called with (observation, action, info), and this one takes {signature}") from None


def costs_of(given: Costs | None) -> dict[str, Cost]:
    if not isinstance(given, Mapping | None):
        raise InputError(f'costs is a dict, such as {{"cost": 25}}, and not {given!r}')
    return {name: cost_of(name, cost) for name, cost in (given or {}).items()}


def cost_of(name: str, given: Any) -> Cost:
    if isinstance(given, tuple | list) and len(given) == 2:
        return Cost(*given)
    return given if isinstance(given, Cost) else Cost(name, given) if isinstance(given, int | float | np.number) else Cost(given)  # type: ignore[arg-type]


class Scorer:
    """Gives each step's values under `names`, and remembers what it has met."""

    def __init__(self, costs: Mapping[str, Cost], objective: Source | Cost = "reward") -> None:
        if "objective" in costs:
            raise InputError('a cost cannot be named "objective"')
        self.costs = dict(costs)
        self.signals = {"objective": cost_of("objective", objective), **costs}
        sources: dict[str, Source] = {"reward": "reward", "terminated": "terminated"}
        for name, cost in self.signals.items():
            if sources.setdefault(name, cost.value) != cost.value:
                raise InputError(f'"{name}" is the environment\'s own, so give this cost another name')
        self.names, self._sources = list(sources), sources
        self.not_flags: set[str] = set()  # names that have had a value which is not False or True
        self._unseen = {source for source in sources.values() if isinstance(source, str)}
        self._last_keys: list[str] = []

    def step(self, observation: Any, action: Any, reward: Any, terminated: bool, info: dict[str, Any]) -> list[float]:
        known = {"loss": -reward, **info, "reward": reward, "terminated": terminated}
        if self._unseen:
            self._unseen -= known.keys()
            self._last_keys = list(info)
        values = []
        for name, source in self._sources.items():
            value = known.get(source, False) if isinstance(source, str) else source(observation, action, info)
            if isinstance(value, float):
                self.not_flags.add(name)
            else:
                value = self._number(name, value)
            if not math.isfinite(value):
                raise InputError(f'"{name}" is {value} in a step that took the action {action} and gave the observation {observation}')
            values.append(value)
        return values

    def _number(self, name: str, value: Any) -> float:
        if isinstance(value, bool | np.bool_):
            return float(value)
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in "biuf":
            raise InputError(f'"{name}" must be one number in each step, and is {value!r}')
        if array.dtype.kind != "b":
            self.not_flags.add(name)
        return float(array.item())

    def totals(self, values: Floats, horizon: int, discount: float) -> list[float]:
        """An episode's value of each signal, from its steps' values."""
        return [float(OVERS[cost.over](values[:, self.names.index(name)], horizon, discount)) for name, cost in self.signals.items()]

    def check_keys(self) -> None:
        """Refuse a key that no step has had, since a misspelt one would keep any budget."""
        for key in sorted(self._unseen):
            raise InputError(
                f'no step had "{key}" in its info, whose keys are {self._last_keys}. '
                f'If it is only rare, give the cost as a function: lambda observation, action, info: info.get("{key}", 0)'
            )
