"""The distributions that a state's `init` and a noise's `draw` may use. Every element is drawn on its own."""

from typing import Any

import numpy as np

from ._trace import operation
from ._trace.values import each, plain


def _draw(name: str, size: int | None, *arguments: Any) -> Any:
    if size is not None:
        arguments = tuple(np.broadcast_to(plain(argument), size) for argument in arguments)
    return each(lambda *element: operation(name, *element), *arguments)


def uniform(low: Any = 0, high: Any = 1, size: int | None = None) -> Any:
    """A number between low and high."""
    return _draw("uniform", size, low, high)


def normal(mean: Any = 0, sd: Any = 1, size: int | None = None) -> Any:
    """A Gaussian number with this mean and standard deviation."""
    return _draw("normal", size, mean, sd)


def lognormal(mu: Any = 0, sigma: Any = 1, size: int | None = None) -> Any:
    """exp(normal(mu, sigma))."""
    return _draw("lognormal", size, mu, sigma)


def exponential(mean: Any = 1, size: int | None = None) -> Any:
    """A waiting time with this mean."""
    return _draw("exponential", size, mean)


def bernoulli(p: Any, size: int | None = None) -> Any:
    """1 with the chance p, and otherwise 0."""
    return _draw("bernoulli", size, p)


def poisson(mean: Any, size: int | None = None) -> Any:
    """A count with this mean."""
    return _draw("poisson", size, mean)


def choice(n: Any, size: int | None = None) -> Any:
    """One of 0 to n - 1."""
    return _draw("choice", size, n)
