"""States an environment as a problem in which one network is the whole plant."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from .._command import Source
from .._document import Section, formula
from .._draws import uniform
from .._errors import InputError
from .._problem import Problem
from . import _spaces
from ._costs import Scorer
from ._envs import name_of
from ._episodes import Episode, exploring, play

_MOST_VALUES = _MOST_STATES = 256
_TAKEN = ("o", "u", "episode", "time")  # columns of the log
_PROBE_DEVIATION = 0.75  # of an action's half-width, as in the command's first round


def check(env: Any, scorer: Scorer) -> None:
    """Refuse what cannot be learned, before any step is spent."""
    if not np.isfinite(_spaces.limits(env.action_space)).all():
        raise InputError(f"learn explores between the actions' limits, so {env.action_space} needs finite ones: set the environment's action_space")
    if (count := _spaces.size(env.observation_space)) >= _MOST_STATES:
        raise InputError(f"an observation has {count} numbers, and learn takes fewer than {_MOST_STATES}")
    for name, cost in scorer.costs.items():
        if cost.over not in ("sum", "average", "ever"):
            raise InputError(f'learn takes a cost over "sum", "average" or "ever", and "{name}" is over "{cost.over}". Bound the chance that it passes a level')
        if name.lower() in _TAKEN:
            raise InputError(f'the name "{name}" is taken, so give this cost another, as in {{"my_{name}": ("{name}", 25)}}')


def probe(env: Any, scorer: Scorer, horizon: int, steps: int, seed: int) -> list[Episode]:
    """Play at random for about a twentieth of the steps, which the command's first round then takes as its own."""
    random, (low, high) = np.random.default_rng([seed, 2]), _spaces.limits(env.action_space)
    rest = exploring(lambda *_: (np.atleast_2d(low + high) / 2, np.empty((1, 0))), env.action_space, _PROBE_DEVIATION * (high - low) / 2, random)
    episodes: list[Episode] = []
    used = 0
    while used < steps / 20 and len(episodes) < steps // horizon:
        episodes += play([env], [int(random.integers(2**31))], rest, scorer, horizon)
        used += len(episodes[-1].actions)
    scorer.check_keys()
    return episodes


class BlackBox:
    """The problem and its [fit] table, in the form that some episodes suggest."""

    def __init__(self, env: Any, scorer: Scorer, horizon: int, episodes: Sequence[Episode], terminates: bool | None) -> None:
        self._names, costs = scorer.names, scorer.costs
        seen = dict(zip(scorer.names, np.vstack([episode.values for episode in episodes]).T))
        learned = [name for name, cost in costs.items() if cost.value != "terminated"]
        ends = len(learned) < len(costs) or (seen["terminated"].any() if terminates is None else terminates)
        # A cost that was always 0 may yet take any value, unless it is a flag.
        guessed = {name for name in learned if np.isin(seen[name], (0, 1)).all() and (seen[name].any() or name not in scorer.not_flags)}
        chances = {name for name in learned if costs[name].over == "ever" or (name in guessed if costs[name].binary is None else costs[name].binary)}
        self._doubts = {name for name in chances if costs[name].over != "ever" and costs[name].binary is None}
        self._may_end = not ends and terminates is None

        self._problem = problem = Problem(discount=1, horizon=horizon, name=name_of(env))
        count = _spaces.size(env.observation_space)
        o = problem.state("o", count, init=0)  # the logs' starts replace it
        alive = problem.state("alive", init=1) if ends else None  # the chance that the episode has not ended
        f = problem.network("f", count + 1 + len(learned) + bool(ends), inputs=[o, _action(problem, env.action_space)])
        problem.next(o, f"o + f[0:{count}]")
        heads = {"reward": f[count]}
        for i, name in enumerate([*learned, *(["terminated"] if ends else [])], count + 1):
            heads[name] = problem.let(f"chance_{i}", 1 / (1 + np.exp(-f[i]))) if name in chances or name == "terminated" else f[i]
        self._fit = Section("[fit]").set({"measured": {name: formula(value) for name, value in {"o": o, **heads}.items()}})

        def counted(value: Any) -> Any:
            return value if alive is None else alive * value

        problem.maximize(counted(heads["reward"]))
        for number, (name, cost) in enumerate(costs.items()):
            value = counted(heads[name if name in learned else "terminated"])
            cost.constrain(problem, name, problem.noise(f"draw_{number}", uniform(0, 1)) < value if cost.over == "ever" else value)
        if alive is not None:
            problem.next(alive, alive * (1 - heads["terminated"]))
            problem.observe(o)

    def source(self) -> AbstractContextManager[Source]:
        return self._problem._source(self._fit)

    def watch(self, episode: Episode) -> None:
        """Warn once of each guess that proves wrong. The verdict is the environment's, so only the policy suffers."""
        values = dict(zip(self._names, episode.values.T))
        if self._may_end and values["terminated"].any():
            self._may_end = False
            warnings.warn("an episode terminated, which the first ones did not, so the model has no endings. Learn again with terminates=True", stacklevel=1)
        for name in sorted(self._doubts):
            if not np.isin(values[name], (0, 1)).all():
                self._doubts.remove(name)
                warnings.warn(f'"{name}" is modelled as 0 or 1, and has now had another value. Learn again with Cost(..., binary=False)', stacklevel=1)


def _action(problem: Problem, space: Any) -> Any:
    low, high = _spaces.limits(space)
    size, alike = len(low) if len(low) > 1 else None, np.ptp(low) == np.ptp(high) == 0
    if _spaces.is_whole(space) and not hasattr(space, "low") and alike and high[0] - low[0] < _MOST_VALUES:
        return problem.action("u", size, values=np.arange(low[0], high[0] + 1))
    return problem.action("u", size, min=low[0] if alike else low, max=high[0] if alike else high, integer=_spaces.is_whole(space) or None)
