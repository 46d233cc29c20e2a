"""Conditions as the judge reads them: 1, 0, or NaN where they rest on a NaN."""

import numpy as np
from problem import Array


def less(left: Array | float, right: Array | float) -> Array:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, np.less(left, right))


def enters_band(path: Array, low: float, high: float) -> Array:
    """A continuous path takes every value between two of its moments, however thin the band."""
    return less(np.minimum(path[:-1], path[1:]), high) * less(low, np.maximum(path[:-1], path[1:]))


def enters_disc(path: Array, centre: tuple[float, float], radius: float) -> Array:
    """Exact for a path that is straight between its moments."""
    offset = path[:, :-1] - np.reshape(centre, (2, 1, 1))
    move = np.diff(path, axis=1)
    nearest = np.clip(-(offset * move).sum(axis=0) / np.maximum((move**2).sum(axis=0), 1e-300), 0, 1)
    return less(((offset + nearest * move) ** 2).sum(axis=0), radius**2)
