"""Tracing: NumPy code that runs on these values leaves a graph of scalar operations."""

from . import functions, ufuncs
from .site import Site, here
from .values import Array, Scalar, as_array, holds_traced, listed, operation, variable

__all__ = ["Array", "Scalar", "Site", "as_array", "functions", "here", "holds_traced", "listed", "operation", "ufuncs", "variable"]
