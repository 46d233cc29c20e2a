"""The few functions that values cannot take over, and for which others stand in while a problem is being stated.

np.array of values is an array of objects, which np.linalg refuses. np.zeros is one of floats, which can store no value.
And a random number would be drawn once, and become a constant of the plant. So until a problem is solved, their modules
answer for these names themselves. Code that holds no traced value gets the same results as ever.
"""

import dis
import functools
import inspect
import itertools
import random
import sys
import warnings
from collections.abc import Callable, Mapping
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

import numpy as np

from . import values
from .site import in_library, refusal

_METHODS = dir(np.random.RandomState) + dir(np.random.Generator) + dir(random.Random)
_DRAWS = frozenset(name for name in _METHODS if name[0].islower() and name not in ("seed", "bit_generator") and not name.endswith("state"))
_ONE_DRAW = 'so one draw would stand for every step. For noise, add an argument, and pass problem.noise("w", dpgpd.normal(0, 1)) or the like'
_TAKE_LISTS = "max min amax amin argmax argmin clip where any all diag interp dot cross outer solve inv det norm"


def _convert(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    if not args or not values.holds_traced(args[0]):
        return original(*args, **keywords)
    if values.is_constant(args[0]):  # which is how SciPy gets numbers from the np.eye of a traced function
        return original(values.numeric(args[0]), *args[1:], **keywords)
    dtype = keywords.pop("dtype", args[1] if len(args) > 1 else None)
    keywords.pop("like", None)
    array = original(values.plain(args[0]), object, **keywords).view(values.Array)
    return array if dtype is None else array.astype(dtype, copy=False)


def _convert_lists(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    return original(*(values.as_array(arg) if isinstance(arg, list | tuple) and values.holds_traced(arg) else arg for arg in args), **keywords)


def _allocate(original: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    array = original(*args, **keywords)
    return values.as_array(array) if array.dtype.kind == "f" or array.dtype.kind == "O" and not values.is_constant(array) else array


def _draw(*_: Any, **__: Any) -> NoReturn:
    raise refusal(f"a function is traced only once, {_ONE_DRAW}")


def _is_traced(value: Any) -> bool:
    return values.holds_traced(value) and not values.is_constant(value)


def _was_given_values(frame: FrameType) -> bool:
    """Whether a function's arguments or closure hold a traced value, themselves or as an item or an attribute."""
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return False
    arguments = inspect.getargvalues(frame)
    given = [arguments.locals.get(name) for name in (*arguments.args, arguments.varargs, arguments.keywords, *frame.f_code.co_freevars) if name]
    holders = [holder for x in given if type(holder := x if isinstance(x, dict) else getattr(x, "__dict__", None)) is dict]
    return any(map(_is_traced, given)) or any(_is_traced(item) for holder in holders for item in holder.values())


def _is_tracing(frame: FrameType | None) -> bool:
    while frame and (in_library(frame) or not _was_given_values(frame)):
        frame = frame.f_back
    return frame is not None


def _may_list_values(frame: FrameType) -> bool:
    return "-packages" not in frame.f_code.co_filename or _was_given_values(frame)


# By module and name: what stands in for a function, for which callers, from the inside out.
_CONVERTS, _ALLOCATES = (_convert, lambda _: True), (_allocate, _was_given_values)
_LISTS = dict.fromkeys(_TAKE_LISTS.split(), ((_convert_lists, _may_list_values),))
_STAND_INS: dict[ModuleType, Mapping[str, Any]] = {
    np: {
        "array": (_CONVERTS, _ALLOCATES),
        **dict.fromkeys(("asarray", "asanyarray", "asarray_chkfinite"), (_CONVERTS,)),
        **dict.fromkeys(("zeros", "ones", "empty", "full", "eye", "identity"), (_ALLOCATES,)),
        **_LISTS,
    },
    np.linalg: _LISTS,
    **dict.fromkeys((np.random, random), dict.fromkeys(_DRAWS, ((_draw, _is_tracing),))),
}


class _Answering(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        function = super().__getattribute__(name)
        if name not in _STAND_INS[self]:
            return function
        frame = sys._getframe(1)
        # Compiled code has no frame of its own, and writes into what np.empty returns unchecked.
        if not in_library(frame) and _attributes_read(frame.f_code).get(frame.f_lasti) == name:
            for stand_in, applies in _STAND_INS[self][name]:
                function = functools.partial(stand_in, function) if applies(frame) else function
        return function


@functools.lru_cache(maxsize=256)
def _attributes_read(code: CodeType) -> dict[int, str]:
    """The attribute's name, at every offset within an instruction that reads one."""
    steps = itertools.pairwise(dis.get_instructions(code))
    return {at: step.argval for step, after in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD") for at in range(step.offset, after.offset)}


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
