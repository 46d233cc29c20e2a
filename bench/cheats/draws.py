"""Random parameters of a problem, and the random starts and noise of its episodes."""

import numpy as np
from problem import Draw, Rng


def short(value: float) -> float:
    """Four digits keep a file readable. The judge uses the same rounded number."""
    return float(f"{value:.4g}")


def between(rng: Rng, low: float, high: float) -> float:
    return short(rng.uniform(low, high))


def steps(rng: Rng, fewest: int, most: int) -> int:
    return int(rng.integers(fewest, most + 1))


def chance_bound(rng: Rng) -> float:
    return round(rng.uniform(0.02, 0.05), 3)


def uniform(*ranges: tuple[float, float]) -> Draw:
    return lambda rng, episodes: np.array([rng.uniform(low, high, episodes) for low, high in ranges])


def normal(*spreads: float) -> Draw:
    return lambda rng, episodes: np.array([rng.normal(0, spread, episodes) for spread in spreads])
