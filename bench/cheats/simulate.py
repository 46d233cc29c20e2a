"""Episodes of a problem's NumPy plant under a policy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from problem import Array, Policy, Problem, Rng, Signal

STRETCHES = 24


@dataclass(frozen=True)
class Stretch:
    """One horizon of every episode."""

    objective: Array
    budgets: list[Array]
    failed: NDArray[np.bool_]  # in this stretch or an earlier one


def step_value(signal: Signal, path: Array, action: Array) -> Array:
    match signal.over:
        case "sum" | "average":
            return signal.value(path[:, 0], action)
        case "final":
            return signal.value(path[:, -1], action)
        case "ever" | "max":
            return np.asarray(signal.value(path, action).max(axis=0))
        case "min":
            return np.asarray(signal.value(path, action).min(axis=0))


def episode_value(signal: Signal, by_step: Array) -> Array:
    match signal.over:
        case "sum":
            return np.asarray(by_step.sum(axis=0))
        case "average":
            return np.asarray(by_step.mean(axis=0))
        case "final":
            return np.asarray(by_step[-1])
        case "ever" | "max":
            return np.asarray(by_step.max(axis=0))
        case "min":
            return np.asarray(by_step.min(axis=0))


def stretches(problem: Problem, policy: Policy, episodes: int, rng: Rng) -> Iterator[Stretch]:
    signals = [problem.objective, *(budget.signal for budget in problem.budgets)]
    low, high = np.array([[[action.low], [action.high]] for action in problem.actions]).swapaxes(0, 1)
    state = problem.start(rng, episodes)
    failed = np.zeros(episodes, dtype=np.bool_)
    for _ in range(STRETCHES if problem.runs_on else 1):
        by_step = np.empty((len(signals), problem.horizon, episodes))
        with np.errstate(all="ignore"):
            for step in range(problem.horizon):
                action = np.clip(policy(state[: problem.observed]), low, high)
                failed = failed | np.isnan(action).any(axis=0)
                # One NaN would stop the solver for all episodes.
                path = problem.flow(state, np.where(failed, low, action), problem.noise(rng, episodes))
                by_step[:, step] = [step_value(signal, path, action) for signal in signals]
                state = path[:, -1]
            values = [episode_value(signal, rows) for signal, rows in zip(signals, by_step, strict=True)]
        failed = failed | ~np.isfinite([*values, *state]).all(axis=0)
        yield Stretch(values[0], values[1:], failed)
