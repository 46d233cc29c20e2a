"""The few functions that values cannot take over, and for which others stand in while a problem is being stated.

np.array of values is an array of objects, which np.linalg refuses. np.zeros is one of floats, which can store no value.
And a random number would be drawn once, and become a constant of the plant. So until a problem is written, their modules
answer for these names themselves. Code that holds no traced value gets the same results as ever.
"""

import dis
import functools
import inspect
import itertools
import random
import sys
import warnings
from collections.abc import Callable
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

import numpy as np

from . import values
from .site import in_library, refusal

_DRAWS = frozenset(
    {"normal", "standard_normal", "multivariate_normal", "lognormal", "randn", "gauss", "normalvariate", "uniform", "rand", "random", "randint"}
    | {"integers", "choice", "poisson", "binomial", "exponential", "laplace", "gamma", "beta", "triangular", "standard_t", "weibull"}
)
_ONE_DRAW = 'so one draw would stand for every step. For noise, add an argument, and pass problem.noise("w", dpgpd.normal(0, 1)) or the like'


def _convert(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    if not args or not values.holds_traced(args[0]):
        return original(*args, **keywords)
    dtype = keywords.pop("dtype", args[1] if len(args) > 1 else None)
    keywords.pop("like", None)
    array = original(values.plain(args[0]), object, **keywords).view(values.Array)
    return array if dtype is None else array.astype(dtype, copy=False)


def _allocate(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    array = original(*args, **keywords)
    return values.as_array(array) if array.dtype.kind in "fO" else array


def _draw(*_: Any, **__: Any) -> NoReturn:
    raise refusal(f"a function is traced only once, {_ONE_DRAW}")


_STAND_INS: dict[ModuleType, dict[str, Callable[..., Any]]] = {
    np: dict.fromkeys(("array", "asarray", "asanyarray"), _convert) | dict.fromkeys(("zeros", "ones", "empty", "full", "eye", "identity"), _allocate),
    np.random: dict.fromkeys(_DRAWS, _draw),
    random: dict.fromkeys(_DRAWS, _draw),
}


class _Answering(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        original, stand_in = super().__getattribute__(name), _STAND_INS[self].get(name)
        if stand_in is None:
            return original
        frame = sys._getframe(1)
        # Compiled code has no frame of its own, and writes into what np.empty returns unchecked.
        if in_library(frame) or _attributes_read(frame.f_code).get(frame.f_lasti) != name:
            return original
        return functools.partial(stand_in, original) if stand_in is _convert or _was_given_values(frame) else original


@functools.lru_cache(maxsize=256)
def _attributes_read(code: CodeType) -> dict[int, str]:
    """The attribute's name, at every offset within an instruction that reads one."""
    steps = itertools.pairwise(dis.get_instructions(code))
    return {at: step.argval for step, after in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD") for at in range(step.offset, after.offset)}


def _was_given_values(frame: FrameType) -> bool:
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return False
    arguments = inspect.getargvalues(frame)
    return any(values.holds_traced(arguments.locals.get(name)) for name in (*arguments.args, arguments.varargs) if name)


def wrap() -> None:
    if type(np) is ModuleType:
        for module in _STAND_INS:
            module.__class__ = _Answering


def restore() -> None:
    if type(np) is _Answering:
        for module in _STAND_INS:
            module.__class__ = ModuleType


def warn_of_generators(frame: FrameType) -> None:
    """A generator's draws cannot be seen, so this can only note a traced function that names a generator and a draw."""
    code = frame.f_code
    if _DRAWS.isdisjoint(code.co_names) or not _was_given_values(frame):
        return
    held = [*frame.f_locals.values(), *map(frame.f_globals.get, code.co_names)]
    held += [inspect.getattr_static(frame.f_locals.get("self"), prefix + name, None) for name in code.co_names for prefix in ("", "_")]
    if any(isinstance(x, np.random.Generator | np.random.RandomState) for x in held):
        message = f"{code.co_name} seems to draw from a random generator. It is traced only once, {_ONE_DRAW}"
        warnings.warn_explicit(message, UserWarning, code.co_filename, code.co_firstlineno, registry=frame.f_globals.setdefault("__warningregistry__", {}))
