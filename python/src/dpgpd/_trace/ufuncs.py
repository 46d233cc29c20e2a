"""What each of NumPy's element-wise functions, and a few of SciPy's, does to scalars of which one is traced."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .site import refusal
from .values import UFUNCS, Scalar, is_condition, operation


def _is(x: Any, number: float) -> bool:
    return not isinstance(x, Scalar) and isinstance(x, float | int | np.number) and x == number


def _as_number(x: Scalar) -> Scalar:
    """NumPy adds two conditions with "or", so it matters when one has become a number."""
    return operation("*", 1, x) if x.boolean else x


def add(x: Any, y: Any) -> Any:
    if is_condition(x) and is_condition(y):
        return operation("or", x, y)
    return _as_number(y) if _is(x, 0) and not is_condition(x) else _as_number(x) if _is(y, 0) else operation("+", x, y)


def subtract(x: Any, y: Any) -> Any:
    return negative(y) if _is(x, 0) else _as_number(x) if _is(y, 0) else operation("-", x, y)


def negative(x: Any) -> Any:
    return x.args[0] if x.op == "neg" else operation("neg", x)


def multiply(x: Any, y: Any) -> Any:
    if is_condition(x) and is_condition(y):
        return operation("and", x, y)
    for factor, other in ((x, y), (y, x)):
        if _is(factor, 0):  # as in a problem file, whatever the other holds
            return 0.0
        if _is(factor, 1):
            return _as_number(other)
        if _is(factor, -1):
            return negative(other)
    return operation("*", x, y)


def divide(x: Any, y: Any) -> Any:
    return _as_number(x) if _is(y, 1) else operation("/", x, y)


def power(x: Any, y: Any) -> Any:
    return 1.0 if _is(y, 0) else _as_number(x) if _is(y, 1) else operation("^", x, y)


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    if not isinstance(condition, Scalar):
        return then if condition else otherwise
    chosen = operation("where", condition, then, otherwise)
    chosen.boolean = is_condition(then) and is_condition(otherwise)
    return chosen


def _extreme(name: str, of_conditions: str) -> Callable[[Any, Any], Any]:
    return lambda x, y: operation(of_conditions if is_condition(x) and is_condition(y) else name, x, y)


def _on_conditions(op: str) -> Callable[..., Any]:
    def rule(*inputs: Any) -> Any:
        if not all(map(is_condition, inputs)):
            raise refusal("&, |, ^ and ~ take conditions, each in brackets, as in (x > 0) & (y < 1). For a power, write **")
        return operation(op, *inputs)

    return rule


def _log_add_exp(x: Any, y: Any) -> Any:
    # With abs, the slope would be wrong where the two are equal.
    return where(x > y, x + np.log1p(np.exp(y - x)), y + np.log1p(np.exp(x - y)))


_SAME_NAME = "sign sqrt cbrt exp expm1 log log1p log2 log10 floor ceil trunc sin cos tan sinh cosh tanh hypot fmod copysign erf erfc erfinv"
_SPELLINGS = {name: name for name in _SAME_NAME.split()} | {
    "absolute": "abs", "fabs": "abs", "rint": "round", "remainder": "mod",
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh",
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "==", "not_equal": "!=",
    "logical_and": "and", "logical_or": "or", "logical_not": "not",
}  # fmt: skip

UFUNCS.update({name: functools.partial(operation, op) for name, op in _SPELLINGS.items()})
UFUNCS.update(
    add=add,
    subtract=subtract,
    multiply=multiply,
    divide=divide,
    true_divide=divide,
    negative=negative,
    power=power,
    float_power=power,
    positive=lambda x: x,
    conjugate=lambda x: x,
    real=lambda x: x,
    square=lambda x: power(x, 2),
    reciprocal=lambda x: divide(1, x),
    exp2=lambda x: power(2, x),
    floor_divide=lambda x, y: np.rint((x - np.mod(x, y)) / y),
    # The language's min and max pass NaN on, so an episode that fmin would rescue has diverged.
    minimum=_extreme("min", "and"),
    maximum=_extreme("max", "or"),
    fmin=_extreme("min", "and"),
    fmax=_extreme("max", "or"),
    bitwise_and=_on_conditions("and"),
    bitwise_or=_on_conditions("or"),
    bitwise_xor=_on_conditions("!="),
    invert=_on_conditions("not"),
    logical_xor=lambda x, y: np.not_equal(x, 0) != np.not_equal(y, 0),
    heaviside=lambda x, at_zero: where(np.equal(x, 0), at_zero, np.greater(x, 0) * 1.0),
    isinf=lambda x: abs(x) == math.inf,
    isfinite=lambda x: abs(x) < math.inf,
    logaddexp=_log_add_exp,
    expit=lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    logit=lambda x: np.log(x / (1 - x)),
    ndtr=lambda x: 0.5 * operation("erfc", -x / math.sqrt(2)),
    **dict.fromkeys(("deg2rad", "radians"), functools.partial(operator.mul, math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), functools.partial(operator.mul, 180 / math.pi)),
)
