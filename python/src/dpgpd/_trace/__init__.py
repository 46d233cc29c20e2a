"""Tracing: NumPy code that runs on these values leaves a graph of scalar operations."""

from . import functions, ufuncs
from .site import Site, bad_input, here, refusal
from .values import Array, Scalar, as_array, holds_traced, listed, operation, variable

__all__ = ["Array", "Scalar", "Site", "as_array", "bad_input", "functions", "here", "holds_traced", "listed", "operation", "refusal", "ufuncs", "variable"]
