"""Small vectors and sparse matrices, whose elements are floats, traced values, or arrays with a number for each of many states.

A constant 0 stays one and costs nothing, so a planar model pays only for its plane.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

Symmetric = dict[tuple[int, int], Any]  # the elements (i, j) with i >= j; one that is left out is 0

_ROUNDING = 1e-13


def is_zero(x: Any) -> bool:
    return isinstance(x, float) and x == 0


def plus(x: Any, y: Any) -> Any:
    return y if is_zero(x) else x if is_zero(y) else x + y


def minus(x: Any, y: Any) -> Any:
    return x if is_zero(y) else x - y


def times(x: Any, y: Any) -> Any:
    if isinstance(x, float):
        return 0.0 if x == 0 else y if x == 1 else x * y
    return times(y, x) if isinstance(y, float) else x * y


def gated(condition: Any, x: Any) -> Any:
    """x where the condition holds, and otherwise 0. Even for an x of 1 it is a number, since conditions add up with "or"."""
    return 0.0 if is_zero(x) else condition * x


def total(terms: Iterable[Any]) -> Any:
    return functools.reduce(plus, terms, 0.0)


def snapped(numbers: Any) -> Any:
    """Constants as floats, with what rounding has moved off 0 or ±1 put back."""
    nearest = np.clip(np.rint(numbers), -1, 1)
    return np.where(abs(numbers - nearest) < _ROUNDING, nearest, numbers).tolist()


def is_negligible(constants: Iterable[float]) -> bool:
    return all(abs(x) < _ROUNDING for x in constants)


class Vector:
    """One of 3 elements is in space. One of 6 is a motion or a force, with its turning part first."""

    __slots__ = ("elements",)

    def __init__(self, elements: Iterable[Any]) -> None:
        self.elements = tuple(elements)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.elements)

    def __add__(self, other: Vector) -> Vector:
        return Vector(map(plus, self.elements, other.elements))

    def __sub__(self, other: Vector) -> Vector:
        return Vector(map(minus, self.elements, other.elements))

    def __mul__(self, factor: Any) -> Vector:
        return Vector([times(x, factor) for x in self.elements])

    def __matmul__(self, other: Vector) -> Any:
        return total(map(times, self.elements, other.elements))

    def cross(self, other: Vector) -> Vector:
        (x, y, z), (a, b, c) = self.elements, other.elements
        return Vector((minus(times(y, c), times(z, b)), minus(times(z, a), times(x, c)), minus(times(x, b), times(y, a))))

    @property
    def angular(self) -> Vector:
        return Vector(self.elements[:3])

    @property
    def linear(self) -> Vector:
        return Vector(self.elements[3:])


ZERO = Vector([0.0] * 3)
SPATIAL_ZERO = Vector([0.0] * 6)
AXES = (Vector((1.0, 0.0, 0.0)), Vector((0.0, 1.0, 0.0)), Vector((0.0, 0.0, 1.0)))


def constant(numbers: Any) -> Vector:
    return Vector(snapped(numbers))


def combination(vectors: Sequence[Vector], factors: Iterable[Any]) -> Vector:
    """With a rotation's columns for the vectors, this rotates the factors."""
    return functools.reduce(Vector.__add__, map(Vector.__mul__, vectors, factors))


def force_at(point: Vector, force: Vector, torque: Vector = ZERO) -> Vector:
    return Vector((*(torque + point.cross(force)), *force))


def add_outer(matrix: Symmetric, left: Vector, right: Vector) -> None:
    """Add the lower half of an outer product, in a sum that is symmetric as a whole."""
    for i, x in enumerate(left.elements):
        if not is_zero(x):
            for j, y in enumerate(right.elements[: i + 1]):
                if not is_zero(y):
                    matrix[i, j] = plus(matrix.get((i, j), 0.0), times(x, y))


def added(first: Symmetric, second: Symmetric) -> Symmetric:
    return first | {place: plus(first.get(place, 0.0), x) for place, x in second.items()}


def product(matrix: Symmetric, vector: Vector) -> Vector:
    result: list[Any] = [0.0] * len(vector.elements)
    for (i, j), x in matrix.items():
        result[i] = plus(result[i], times(x, vector.elements[j]))
        if i != j:
            result[j] = plus(result[j], times(x, vector.elements[i]))
    return Vector(result)


def solve(matrix: Symmetric, right: Vector) -> Vector:
    """Solve a positive definite system. The last unknown goes first, which fills in nothing in the mass matrix of a tree."""
    matrix, x = dict(matrix), list(right)
    ratios: list[list[tuple[int, Any]]] = [[] for _ in x]
    for k in reversed(range(len(x))):
        row = [(i, matrix[k, i]) for i in range(k) if not is_zero(matrix.get((k, i), 0.0))]
        for count, (i, element) in enumerate(row, 1):
            ratio = element / matrix[k, k]
            for j, other in row[:count]:
                matrix[i, j] = minus(matrix.get((i, j), 0.0), times(ratio, other))
            x[i] = minus(x[i], times(ratio, x[k]))
            ratios[k].append((i, ratio))
    for k in range(len(x)):
        x[k] = minus(x[k] / matrix[k, k], total(times(ratio, x[i]) for i, ratio in ratios[k]))
    return Vector(x)
