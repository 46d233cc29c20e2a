"""Runs episodes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import InputError
from .._results import Floats
from . import _spaces
from ._costs import Scorer

# From the live episodes' observations, the same as rows, and their memory (None at the start), to rows of actions and the next memory.
Policy = Callable[[list[Any], Floats, Any], tuple[Floats, Any]]

_KEPT = 0.6  # the share of the last step's exploring noise that a step keeps


@dataclass(frozen=True)
class Episode:
    observations: Floats  # one more than steps
    actions: Floats
    values: Floats  # by step and by the scorer's names


def exploring(policy: Policy, space: Any, deviation: float | Floats, random: np.random.Generator) -> Policy:
    """The policy with noise that lasts for a few steps, since a plant would average white noise away."""
    low, high = _spaces.limits(space)

    def act(observations: list[Any], rows: Floats, memory: Any) -> tuple[Floats, Any]:
        # The noise rides in the memory, so that it is dropped with its episode.
        chosen, own = policy(observations, rows, None if memory is None else memory[:, len(low) :])
        if chosen.shape[1] != len(low):
            return chosen, own  # to be refused
        noise = random.normal(0, deviation, chosen.shape)
        if memory is not None:
            noise = _KEPT * memory[:, : len(low)] + (1 - _KEPT**2) ** 0.5 * noise
        chosen = chosen + noise
        if _spaces.is_whole(space) and np.any(deviation):  # rounding to the nearest would undo a small noise
            chosen = np.floor(chosen + random.random(chosen.shape))
        return np.clip(chosen, low, high), np.hstack([noise, own])

    return act


def play(envs: Sequence[Any], seeds: Sequence[int], policy: Policy, scorer: Scorer, horizon: int) -> list[Episode]:
    """Run an episode for each seed, side by side."""
    seen, space, live = envs[0].observation_space, envs[0].action_space, list(range(len(seeds)))
    observations = [_first(envs[i].reset(seed=seed)) for i, seed in enumerate(seeds)]
    first = _rows(seen, observations)
    rows, applied = np.empty((horizon + 1, *first.shape)), np.empty((horizon, len(seeds), _spaces.size(space)))
    values: list[list[list[float]]] = [[] for _ in seeds]
    rows[0], memory = first, None
    for t in range(horizon):
        chosen, memory = policy(observations, rows[t, live], memory)
        actions, observations, going = _spaces.actions(space, chosen), [], []
        applied[t, live] = np.reshape(actions, chosen.shape)
        for i, action in zip(live, actions):
            observation, reward, terminated, truncated, info = _outcome(envs[i].step(action))
            if truncated and not terminated and t + 1 < horizon:
                raise InputError(
                    f"the environment truncated an episode after {t + 1} of the problem's {horizon} steps, which would hide the costs of the rest. "
                    "Shorten the horizon, or lengthen its time limit; if the task is over there, report that as terminated"
                )
            values[i].append(scorer.step(observation, action, reward, bool(terminated), info))
            observations.append(observation)
            going.append(not terminated)
        rows[t + 1, live] = _rows(seen, observations)
        if not any(going):
            break
        if not all(going):
            live, observations, memory = list(itertools.compress(live, going)), list(itertools.compress(observations, going)), memory[going]
    return [Episode(rows[: len(own) + 1, i].copy(), applied[: len(own), i].copy(), np.array(own)) for i, own in enumerate(values)]


def _first(result: Any) -> Any:
    if not (isinstance(result, tuple) and len(result) == 2):
        raise InputError("reset must return (observation, info), as in Gymnasium")
    return result[0]


def _outcome(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(result) == 6:
        observation, reward, cost, terminated, truncated, info = result
        # Its tasks give an indicator as a float. As a flag, it is known for one even while it is 0.
        return observation, reward, terminated, truncated, {**info, "cost": bool(cost) if isinstance(cost, float) and cost in (0, 1) else cost}
    if len(result) != 5:
        raise InputError(f"step must return Gymnasium's five values or Safety-Gymnasium's six, and returned {len(result)}")
    return result


def _rows(space: Any, observations: list[Any]) -> Floats:
    numbers = observations if space.shape is not None else [_spaces.flatten(space, observation) for observation in observations]
    rows = np.array(numbers, dtype=float).reshape(len(observations), -1)
    if not np.isfinite(rows).all():
        raise InputError(f"the environment gave an observation that is not finite: {rows[~np.isfinite(rows).all(axis=1)][0].tolist()}")
    return rows
