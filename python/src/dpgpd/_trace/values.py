"""Traced values. An Array is a real NumPy array of Scalars and numbers, so NumPy itself does all the shaping."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy import array as numpy_array
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._errors import TraceError
from . import wrappers
from .site import here, refusal, users_frame

# ufuncs.py fills these, by a ufunc's name, with its rule for scalars; functions.py with what stands in for a function.
UFUNCS: dict[str, Callable[..., Any]] = {}
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}

CONDITIONS = frozenset({"<", "<=", ">", ">=", "==", "!=", "and", "or", "not"})
_LARGE_MATRIX = 16
DRAWS = frozenset({"uniform", "normal", "lognormal", "exponential", "bernoulli", "poisson", "choice"})


class Scalar(NDArrayOperatorsMixin):
    """One operation of the problem's language, on Scalars and floats.

    Besides operators and functions there are "name", with a name and an element's indices; "list"; and "index".
    """

    __slots__ = ("args", "boolean", "op", "owner", "random", "site")

    def __init__(self, op: str, args: tuple[Any, ...], owner: object = None) -> None:
        frame, self.owner = users_frame(), owner  # a name belongs to one problem
        self.op, self.args, self.site = op, args, here(frame)
        self.boolean: bool = op in CONDITIONS
        self.random: bool = op in DRAWS or any(isinstance(arg, Scalar) and arg.random for arg in args)
        wrappers.wrap()
        if op != "name" and not self.random:
            wrappers.warn_of_generators(frame)

    def __repr__(self) -> str:
        return self.args[0] + (str(list(self.args[2])) if self.args[2] else "") if self.op == "name" else f"<traced at {self.site}>"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if keywords and keywords.get("out", (None,))[0] is self:  # x += y binds a new scalar
            del keywords["out"]
        if method == "__call__" and not keywords and not ufunc.signature and all(isinstance(x, Scalar | float | int) for x in inputs):
            return _rule(ufunc)(*inputs)
        return _apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, keywords: Any) -> Any:
        return _apply_function(function, args, keywords)

    def __getattr__(self, name: str) -> Any:
        if name in UFUNCS:  # how NumPy applies a function to a plain array of objects
            return functools.partial(UFUNCS[name], self)
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(as_array(self), name)

    @property
    def real(self) -> Scalar:
        return self

    def __deepcopy__(self, _: Any) -> Scalar:
        return self

    def __round__(self, decimals: int = 0) -> Any:
        return FUNCTIONS[np.round](self, decimals)

    def __bool__(self) -> NoReturn:
        raise refusal(
            "Python cannot branch on a traced value, since it differs from step to step. For if, write np.where(condition, a, b); "
            "for and, or and not, write &, | and ~; for min and max, write np.minimum and np.maximum"
        )

    def __float__(self) -> NoReturn:
        raise refusal(
            "a traced value is not one number. Leave out float(), and write np.sin for math.sin and so on. To store it in an array, "
            "make that with np.zeros(shape, like=x) or np.array(numbers, like=x), where x is traced. Compiled code cannot be traced"
        )

    def __index__(self) -> NoReturn:
        raise refusal('a traced value is not one whole number. For int(x), write np.trunc(x); to look it up, write problem.param("table", table)[x]')


class Single(Scalar):
    """A variable with no size, or what comes of only such, which may also be read as a vector of one.

    Other Scalars may not, since NumPy hides the errors of whatever can be indexed behind one of its own.
    """

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        return self if isinstance(index, tuple) and not index else as_array([self])[index]


numbers.Real.register(Scalar)  # for np.isscalar


class Array(np.ndarray[Any, np.dtype[np.object_]]):
    """An array whose elements may be traced."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return _apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, keywords: Any) -> Any:
        return _apply_function(function, args, keywords)

    def __getitem__(self, index: Any) -> Any:
        if holds_traced(index):
            return FUNCTIONS[Array.__getitem__](self, index)
        wrappers.wrap()
        element: Any = super().__getitem__(index)
        return np.float64(element) if type(element) in (float, int) else element  # Python's own compare and divide otherwise

    def __setitem__(self, index: Any, value: Any) -> None:
        if not self.flags.writeable:
            raise refusal("this changes one of the problem's variables in place. Pass the function a copy, as in plant(x.copy(), u)")
        if holds_traced(index):
            FUNCTIONS[Array.__setitem__](self, index, value)
            return
        value = plain(value)
        if value.size != 1 and not isinstance(super().__getitem__(index), np.ndarray):  # NumPy would store the array as one object
            raise refusal(f"one element cannot hold {value.size} values")
        super().__setitem__(index, value.item() if value.size == 1 else value)

    def astype(self, dtype: Any, *_: Any, copy: bool = True, **__: Any) -> Any:  # type: ignore[override]
        kind = np.dtype(dtype).kind
        if is_constant(self):
            return _traceable(self.view(np.ndarray).astype(dtype))
        if kind == "b":
            return self != 0
        if kind in "iu":
            return np.trunc(self)
        if kind == "f" and any(map(is_condition, self.flat)):
            return self * 1.0
        return _traceable(self.copy() if copy else self)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:  # type: ignore[override]
        return np.clip(self, min, max, out=out)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)

    def round(self, decimals: int = 0) -> Any:  # type: ignore[override]
        return np.round(self, decimals)

    def argmin(self, axis: Any = None) -> Any:  # type: ignore[override]
        return np.argmin(self, axis)

    def argmax(self, axis: Any = None) -> Any:  # type: ignore[override]
        return np.argmax(self, axis)


def operation(op: str, *args: Any) -> Scalar:
    kind = Single if {type(arg) for arg in args if isinstance(arg, Scalar)} == {Single} else Scalar
    return kind(op, tuple(arg if isinstance(arg, Scalar) else _number(arg) for arg in args))


def _number(value: Any) -> float:
    if not isinstance(value, float | int | np.floating | np.integer | np.bool_):
        raise refusal(f"a traced value goes only with real numbers, not with {type(value).__name__}")
    return float(value)


def variable(name: str, shape: tuple[int, ...], owner: object, single: bool = False) -> Any:
    """The elements of something that the problem has named."""
    if not shape:
        return (Single if single else Scalar)("name", (name, (), ()), owner)
    array = as_array([Scalar("name", (name, shape, index), owner) for index in np.ndindex(shape)]).reshape(shape)
    array.flags.writeable = False  # or later lines would read something else under its name
    return array


def listed(value: Any) -> Any:
    """An array as one operand: by its name if it is the whole of a variable, and otherwise as a list."""
    array = plain(value)
    first = array.flat[0] if array.size else None
    if not array.shape:
        return first if isinstance(first, Scalar) else _number(first)
    if isinstance(first, Scalar) and first.op == "name" and first.args[1] == array.shape:
        name = first.args[:2]
        if all(
            isinstance(x, Scalar) and x.op == "name" and x.args == (*name, index) and x.owner == first.owner
            for x, index in zip(array.flat, np.ndindex(array.shape))
        ):
            return Scalar("name", (*name, ()), first.owner)
    return operation("list", *(map(listed, array) if array.ndim > 1 else array))


def plain(value: Any) -> np.ndarray[Any, Any]:
    """Any value as an array of objects that NumPy does not hand back to us."""
    if isinstance(value, Array):
        return value.view(np.ndarray)
    array = numpy_array(value, dtype=object)
    for i, element in enumerate(array.flat if isinstance(value, list | tuple) else ()):
        if isinstance(element, np.ndarray | list | tuple):  # NumPy keeps what does not fit as one object
            if np.size(element) != 1:
                raise refusal("the parts of this array differ in size. To join vectors and scalars, write np.hstack")
            array.flat[i] = plain(element).item()
    return array


def as_array(value: Any) -> Array:
    return plain(value).view(Array)


def holds_traced(value: Any) -> bool:
    return isinstance(value, Scalar | Array) or isinstance(value, list | tuple) and any(map(holds_traced, value))


def is_constant(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_constant, value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return not any(isinstance(x, Scalar) for x in value.flat)
    return not isinstance(value, Scalar)


def is_condition(x: Any) -> bool:
    return x.boolean if isinstance(x, Scalar) else isinstance(x, bool | np.bool_)


def numeric(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(numeric, value))
    return numpy_array(value.tolist()) if isinstance(value, Array) else value


def _traceable(result: Any) -> Any:
    """What NumPy returned, in a form that can go on to hold traced values."""
    if type(result) in (list, tuple):
        return type(result)(map(_traceable, result))
    if not isinstance(result, np.ndarray) or result.dtype.kind not in "fO":
        return result
    array = (result if result.dtype == object else result.view(np.ndarray).astype(object)).view(Array)
    return array if array.shape else array.item()


@functools.cache
def _rule(ufunc: np.ufunc) -> Callable[..., Any]:
    rule = UFUNCS.get(ufunc.__name__)

    def apply(*inputs: Any) -> Any:
        if not any(isinstance(x, Scalar) for x in inputs):
            return ufunc(*inputs)
        if rule is None:
            raise refusal(f"dpgpd has no function {ufunc.__name__}. Write it with others, or as a table for np.interp")
        return rule(*inputs)

    return apply


def each(rule: Callable[..., Any], *inputs: Any) -> Any:
    """Apply a rule for scalars element by element."""
    return _traceable(np.frompyfunc(rule, len(inputs), 1)(*_broadcast_draws([plain(x) for x in inputs])))


def _broadcast_draws(inputs: list[Any]) -> list[Any]:
    """As in a problem file, a single draw that meets a vector is drawn for each element."""

    def redraw(x: Any) -> Any:
        return Scalar(x.op, tuple(map(redraw, x.args))) if isinstance(x, Scalar) and x.random else x

    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    single = [bool(shape) and not x.shape and isinstance(x.item(), Scalar) and x.item().random for x in inputs]
    return [np.frompyfunc(redraw, 1, 1)(np.broadcast_to(x, shape)) if is_single else x for x, is_single in zip(inputs, single)]


def product(multiply: Callable[..., Any], a: Any, b: Any) -> Any:
    """NumPy spells a product out for objects. A large matrix times a vector stays whole, which reads better and builds faster."""
    matrix = a if a.ndim == 2 else b
    is_large = {a.ndim, b.ndim} == {1, 2} and a.shape[-1] == len(b) and min(matrix.shape) > 1 and matrix.size >= _LARGE_MATRIX
    if multiply not in (np.matmul, np.dot) or not is_large:
        return _traceable(multiply(a, b))
    whole = operation("@", listed(a), listed(b))
    return as_array([operation("index", whole, i) for i in range(len(a) if matrix is a else b.shape[1])])


def _refuse_matrices(operands: Any) -> None:
    if any(isinstance(x, np.matrix) for x in operands):
        raise refusal("np.matrix gives * and ** meanings that a traced value does not keep. Write np.asarray(A), and @ for its products")


def _apply_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    _refuse_matrices(inputs)
    (out, *_), where = keywords.pop("out", (None,)), keywords.pop("where", True)
    keywords.pop("casting", None)
    if is_constant([inputs, where]) and method != "at":
        masked = {} if where is True or method == "__call__" else {"where": where}
        result = _traceable(getattr(ufunc, method)(*numeric(inputs), **keywords, **masked))
    elif ufunc.signature:
        result = product(functools.partial(ufunc, **keywords) if keywords else ufunc, *(np.atleast_1d(plain(x)) for x in inputs))
    elif method == "__call__":
        result = each(_rule(ufunc), *inputs)
    elif method == "at" or where is not True:
        raise refusal(f"np.{ufunc.__name__}.{method} cannot be traced in this form. Write it with np.where, or as a loop")
    else:
        keywords.pop("dtype", None)
        operands = [plain(x) for x in inputs]
        if ufunc in (np.add, np.multiply) and method != "outer":  # a sum counts conditions, where + joins them
            operands[0] = plain(as_array(operands[0]).astype(float))
        elif ufunc in (np.logical_and, np.logical_or):
            operands[0] = plain(each(lambda x: x if is_condition(x) else x != 0, operands[0]))
        result = _traceable(getattr(np.frompyfunc(_rule(ufunc), 2, 1, identity=ufunc.identity), method)(*operands, **keywords))
    if out is None:
        return result
    if out.dtype != object and not is_constant([result, where]):
        raise refusal("an array of numbers cannot take traced values in place. For a += b, write a = a + b")
    stored = result if where is True or method != "__call__" else np.where(where, result, out)
    out[...] = stored if out.dtype == object else numeric(stored)
    return out


def _apply_function(function: Callable[..., Any], args: Any, keywords: Any) -> Any:
    _refuse_matrices(args)
    constant = is_constant([args, list(keywords.values())])
    if function in FUNCTIONS and not constant:
        return FUNCTIONS[function](*args, **keywords)
    try:
        if function not in FUNCTIONS:
            return _by_objects(function, *args, **keywords)
    except (TypeError, AttributeError) as error:
        if not constant:
            name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
            advice = f"{name} cannot be traced. Write it with others, such as np.where, np.minimum, np.interp and np.linalg.solve"
            raise refusal(advice) from (None if isinstance(error, TraceError) else error)
    return _traceable(function(*numeric(args), **{key: numeric(value) for key, value in keywords.items()}))


def _by_objects(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Run NumPy's own code for a function, which for most only moves, adds and multiplies elements."""
    arrays = tuple(as_array(arg) if isinstance(arg, Scalar) else arg for arg in args)
    return _traceable(np.ndarray.__array_function__(numpy_array(0), function, (np.ndarray,), arrays, keywords))
