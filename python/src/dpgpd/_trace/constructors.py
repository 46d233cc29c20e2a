"""NumPy's array constructors, which are wrapped while a problem is being stated.

They are the one part of NumPy that values cannot take over. np.array of values is an array of objects, which
np.linalg refuses, and np.zeros is one of floats, which can store no value. The wrappers change nothing for code
that holds no traced value, and are taken off when a problem is written.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from . import values
from .site import in_library

_originals: dict[str, Callable[..., Any]] = {}


def _converting(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def convert(*args: Any, **keywords: Any) -> Any:
        if not args or not values.holds_traced(args[0]):
            return original(*args, **keywords)
        dtype = keywords.pop("dtype", args[1] if len(args) > 1 else None)
        keywords.pop("like", None)
        array = original(values.plain(args[0]), object, **keywords).view(values.Array)
        return array if dtype is None else array.astype(dtype, copy=False)

    return convert


def _was_given_values(frame: FrameType) -> bool:
    if in_library(frame) or not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return False
    arguments = inspect.getargvalues(frame)
    return any(values.holds_traced(arguments.locals.get(name)) for name in (*arguments.args, arguments.varargs) if name)


def _allocating(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def allocate(*args: Any, **keywords: Any) -> Any:
        array = original(*args, **keywords)
        wanted = array.dtype.kind == "O" and values.holds_traced([*args, *keywords.values()])
        return values.as_array(array) if wanted or array.dtype.kind == "f" and _was_given_values(sys._getframe(1)) else array

    return allocate


_WRAPPERS = dict.fromkeys(("array", "asarray", "asanyarray"), _converting) | dict.fromkeys(("zeros", "ones", "empty", "full", "eye", "identity"), _allocating)


def wrap() -> None:
    if not _originals:
        for name, wrapper in _WRAPPERS.items():
            _originals[name] = getattr(np, name)
            setattr(np, name, wrapper(_originals[name]))


def restore() -> None:
    while _originals:
        setattr(np, *_originals.popitem())
