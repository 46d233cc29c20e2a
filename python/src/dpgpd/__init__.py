"""Deterministic feedback controllers that keep their budgets, from a plant in NumPy, CasADi, MuJoCo or Gymnasium."""

from ._casadi import from_casadi
from ._command import command, use_command
from ._draws import bernoulli, choice, exponential, lognormal, normal, poisson, uniform
from ._errors import Error, InputError, TraceError
from ._mujoco import from_mujoco
from ._problem import Problem
from ._results import Columns, Episodes, Estimate, Review, Verdict
from ._run import InputStatus, Run, Sweep
from ._solving import Fitted, ProblemFile, load
from .gym import certify, learn

__all__ = [
    "Columns",
    "Episodes",
    "Error",
    "Estimate",
    "Fitted",
    "InputError",
    "InputStatus",
    "Problem",
    "ProblemFile",
    "Review",
    "Run",
    "Sweep",
    "TraceError",
    "Verdict",
    "bernoulli",
    "certify",
    "choice",
    "command",
    "exponential",
    "from_casadi",
    "from_mujoco",
    "learn",
    "load",
    "lognormal",
    "normal",
    "poisson",
    "uniform",
    "use_command",
]
