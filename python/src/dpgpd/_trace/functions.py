"""The NumPy functions whose own code cannot work on traced values, because it compares, casts or calls LAPACK."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import ufuncs
from .site import refusal
from .values import FUNCTIONS, Array, Scalar, as_array, each, is_condition, is_constant, listed, operation, plain, product

_LARGEST_DETERMINANT = 8  # its expansion doubles with each row


def _stands_for(*functions: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(stand_in: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(functions, stand_in))
        return stand_in

    return register


def _along(reduce: Callable[[Any], Any], a: Any, axis: int | None) -> Any:
    if axis is None:
        return reduce(as_array(a).ravel())
    rows = np.moveaxis(plain(a), axis, -1)
    return as_array([reduce(as_array(row)) for row in rows.reshape(-1, rows.shape[-1])]).reshape(rows.shape[:-1])[()]


@_stands_for(np.where)
def _where(condition: Any, *branches: Any) -> Any:
    if len(branches) != 2:
        raise refusal("the places at which a traced condition holds are not known. Write np.where(condition, a, b)")
    return each(ufuncs.where, condition, *branches)


@_stands_for(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _where(condition, choice, default)
    return default


@_stands_for(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if low is None or high is None:
        clipped = np.maximum(a, low) if low is not None else np.minimum(a, high) if high is not None else a
    else:
        clipped = each(lambda *x: np.clip(*x) if is_constant(x) else operation("clip", *x), a, low, high)
    return clipped if out is None else np.positive(clipped, out=out)


@_stands_for(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


@_stands_for(np.sinc)
def _sinc(x: Any) -> Any:
    return _where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x))


@_stands_for(np.nan_to_num)
def _nan_to_num(*_: Any, **__: Any) -> Any:
    raise refusal("an episode with a NaN has diverged, so np.nan_to_num cannot mend it. Avoid the NaN, as in np.sqrt(np.maximum(x, 0))")


@_stands_for(np.any)
def _any(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.logical_or.reduce(as_array(a), axis=axis, keepdims=keepdims)


@_stands_for(np.all)
def _all(a: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return np.logical_and.reduce(as_array(a), axis=axis, keepdims=keepdims)


@_stands_for(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(as_array(a) != 0, axis=axis)


def _place_of(extreme: str, a: Any, axis: int | None = None) -> Any:
    return _along(lambda row: operation(extreme, listed(row)), a, axis)


FUNCTIONS[np.argmin] = functools.partial(_place_of, "argmin")
FUNCTIONS[np.argmax] = functools.partial(_place_of, "argmax")


@_stands_for(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    if period is not None:
        raise refusal("np.interp cannot be traced with a period. Repeat the first point at the end, and look up np.mod(x, period)")
    points, heights = (table.whole if isinstance(table, Table) else listed(table) for table in (xp, fp))
    y = each(lambda at: operation("interp", at, points, heights), x)
    y = y if left is None else _where(np.less(x, as_array(xp)[0]), left, y)
    return y if right is None else _where(np.greater(x, as_array(xp)[-1]), right, y)


@_stands_for(np.concatenate)
def _concatenate(arrays: Any, axis: int | None = 0, out: Any = None, **_: Any) -> Any:
    joined = as_array(np.concatenate([np.atleast_1d(plain(a)) for a in arrays], axis))
    return joined if out is None else np.positive(joined, out=out)


@_stands_for(np.dot)
def _dot(a: Any, b: Any) -> Any:
    a, b = plain(a), plain(b)
    if not b.shape and a.ndim == 2 and a.shape[1] == 1:  # a matrix of one column, times a variable with no size
        b = b.reshape(1)
    return product(np.dot, a, b)


def _filled_like(fill: Any, a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return as_array(np.broadcast_to(plain(fill), np.shape(a) if shape is None else shape).copy())


FUNCTIONS[np.zeros_like] = FUNCTIONS[np.empty_like] = functools.partial(_filled_like, 0.0)
FUNCTIONS[np.ones_like] = functools.partial(_filled_like, 1.0)
FUNCTIONS[np.full_like] = lambda a, fill_value, *args, **keywords: _filled_like(fill_value, a, *args, **keywords)


@_stands_for(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    if isinstance(axis, tuple) or axis is None and x.ndim > 1 and ord not in (None, "fro"):
        raise refusal("of a matrix's norms, only the Frobenius norm can be traced. For one of each row, give an axis")
    if ord in (None, 2, "fro"):
        norm = _along(lambda row: operation("norm", listed(row)), x, axis)
    elif ord in (np.inf, -np.inf):
        norm = (np.max if ord > 0 else np.min)(abs(x), axis=axis)
    else:
        norm = np.count_nonzero(x, axis=axis) if ord == 0 else np.sum(abs(x) ** ord, axis=axis) ** (1 / ord)
    if not keepdims:
        return norm
    return as_array(norm).reshape((1,) * x.ndim) if axis is None else np.expand_dims(as_array(norm), axis)


def _square(a: Any) -> Any:
    a = as_array(a)
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise refusal(f"this needs one square matrix, and got the shape {a.shape}")
    return a


@_stands_for(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    a, b = _square(a), as_array(np.atleast_1d(plain(b)))
    if b.ndim > 2 or len(b) != len(a):
        raise refusal(f"a matrix of shape {a.shape} cannot be solved for one of shape {b.shape}")
    if len(a) == 1:
        return b / a[0, 0]
    if b.ndim == 2:
        return np.stack([_solve(a, column) for column in b.T], axis=1)
    solution = operation("solve", listed(a), listed(b))
    return as_array([operation("index", solution, i) for i in range(len(b))])


@_stands_for(np.linalg.inv)
def _inv(a: Any) -> Any:
    a = _square(a)
    if len(a) == 1:
        return 1 / a
    inverse = operation("inv", listed(a))
    return as_array([[operation("index", inverse, i, j) for j in range(len(a))] for i in range(len(a))])


@_stands_for(np.linalg.det)
def _det(a: Any) -> Any:
    a = _square(a)
    if len(a) > _LARGEST_DETERMINANT:
        raise refusal(f"a traced determinant has at most {_LARGEST_DETERMINANT} rows")

    @functools.cache
    def minor(columns: tuple[int, ...]) -> Any:
        terms = ((-1) ** k * a[-len(columns), j] * minor(columns[:k] + columns[k + 1 :]) for k, j in enumerate(columns))
        return sum(terms) if columns else 1.0

    return minor(tuple(range(len(a))))


@_stands_for(Array.__getitem__)
def _look_up(table: Array, index: Any) -> Any:
    indices = index if isinstance(index, tuple) else (index,)
    if any(is_condition(x) for i in indices if not isinstance(i, slice) for x in plain(i).flat):
        raise refusal("how many elements a traced condition picks is not known. Write np.where(condition, x, 0)")
    if table.ndim > 2 or len(indices) > table.ndim or any(i is None or i is Ellipsis for i in indices):
        raise refusal("a traced index reads a vector as x[i], or a matrix as A[i], A[i, j] or A[:, j]")
    indices += (slice(None),) * (table.ndim - len(indices))
    whole = listed(table)
    if any(isinstance(i, slice) for i in indices):  # each index then has axes of its own
        row, column = (np.arange(n)[i] if isinstance(i, slice) else plain(i) for i, n in zip(indices, table.shape))
        indices = (row.reshape(row.shape + (1,) * column.ndim), column)
    return each(lambda *at: operation("index", whole, *at), *indices)


@_stands_for(Array.__setitem__)
def _store_where(array: Array, mask: Any, value: Any) -> None:
    if np.shape(mask) != array.shape or not all(map(is_condition, plain(mask).flat)) or plain(value).shape:
        raise refusal("a traced index cannot be assigned to. Write x = np.where(condition, new, x)")
    array[...] = _where(mask, value, array)


class Table:
    """A table that the command reads from a file, so that its size is not known here."""

    def __init__(self, whole: Scalar) -> None:
        self.whole = whole

    def __getitem__(self, index: Any) -> Any:
        return each(lambda *at: operation("index", self.whole, *at), *(index if isinstance(index, tuple) else (index,)))

    def __iter__(self) -> Any:
        raise refusal("a table of data is read by index. To compute with all of it, pass its numbers to problem.param")
