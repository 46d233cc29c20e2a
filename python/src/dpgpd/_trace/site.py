"""The line of the user's code at which something happens."""

import linecache
import os
import sys
from types import FrameType
from typing import NamedTuple

import numpy as np

from .._errors import InputError, TraceError

_LIBRARIES = (os.path.dirname(os.path.dirname(__file__)) + os.sep, os.path.dirname(np.__file__) + os.sep, "<__array_function__")


class Site(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


def in_library(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_LIBRARIES)


def users_frame() -> FrameType:
    """The innermost call that is none of this package's, NumPy's and SciPy's."""
    frame = sys._getframe(1)
    while (in_library(frame) or frame.f_globals.get("__name__", "").startswith("scipy.")) and frame.f_back:
        frame = frame.f_back
    return frame


def here(frame: FrameType | None = None) -> Site:
    frame = frame or users_frame()
    return Site(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def bad_input(message: str, site: Site | None = None) -> InputError:
    return InputError(f"{site or here()}: {message}")


def refusal(advice: str, site: Site | None = None) -> TraceError:
    site = site or here()
    return TraceError(f"{site}: {advice}\n    {site.source()}".rstrip())
