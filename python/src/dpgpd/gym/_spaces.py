"""Turns Gymnasium's observations into rows of numbers, and rows of numbers into its actions."""

from typing import Any

import numpy as np

from .._errors import InputError
from .._results import Floats


def check(env: Any) -> None:
    from gymnasium import spaces

    plain = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

    def is_numbers(space: Any) -> bool:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            return all(map(is_numbers, _parts(space).values()))
        return isinstance(space, plain)

    kinds = "Gymnasium's Box, Discrete, MultiDiscrete or MultiBinary"
    if not isinstance(space := getattr(env, "action_space", None), plain):
        raise InputError(f"the action space must be {kinds}, and is {space}")
    if not is_numbers(space := getattr(env, "observation_space", None)):
        raise InputError(f"the observation space must be {kinds}, or a Dict or Tuple of those, and is {space}")


def flatten(space: Any, observation: Any) -> Floats:
    """An observation's numbers in the space's order, or a row for each of a batch. A Discrete one is its number."""
    if space.shape is None:
        return np.concatenate([flatten(part, observation[key]) for key, part in _parts(space).items()], axis=-1)
    array = np.asarray(observation, dtype=float)
    return array.reshape(*array.shape[: max(array.ndim - len(space.shape), 0)], -1)


def size(space: Any) -> int:
    return sum(map(size, _parts(space).values())) if space.shape is None else int(np.prod(space.shape))


def _parts(space: Any) -> dict[Any, Any]:
    return dict(space.spaces if isinstance(space.spaces, dict) else enumerate(space.spaces))


def is_whole(space: Any) -> bool:
    return bool(space.dtype.kind != "f")


def limits(space: Any) -> tuple[Floats, Floats]:
    """The least and the greatest value of each element of an action."""
    if hasattr(space, "low"):
        return np.ravel(space.low).astype(float), np.ravel(space.high).astype(float)
    low = np.zeros(size(space)) + np.ravel(getattr(space, "start", 0))
    count = space.nvec if hasattr(space, "nvec") else 2 if space.shape else space.n
    return low, low + np.ravel(count) - 1


def actions(space: Any, rows: Floats) -> Any:
    """Give each row the form that the space takes. A float Box is left to clip its own."""
    if rows.shape[1] != size(space):
        raise InputError(f"the policy's action has size {rows.shape[1]}, which does not fit the action space {space}")
    if not np.isfinite(rows).all():
        raise InputError(f"the policy's action {rows[~np.isfinite(rows).all(axis=1)][0].tolist()} is not finite")
    if is_whole(space):
        low, high = limits(space)
        for row in rows[(rows != np.clip(np.rint(rows), low, high)).any(axis=1)]:
            raise InputError(
                f"the policy's action {row.tolist()} is not in the action space {space}. "
                "A problem's action needs the same values, or integer = true with the same min and max"
            )
    converted = rows.astype(space.dtype).reshape(-1, *space.shape)
    return converted.tolist() if is_whole(space) and not space.shape else converted  # environments use a Discrete action as a key
