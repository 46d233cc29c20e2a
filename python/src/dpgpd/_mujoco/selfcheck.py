"""Compares the translated step with MuJoCo's own, and finds how many iterations its constraints need."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from .._errors import InputError
from .algebra import Vector
from .collisions import Pair, keep_only
from .physics import Physics
from .rollouts import transitions

_LARGEST_MEDIAN = 1e-8
_INEXACT = 1e-6  # the error of a step whose constraints have not settled
_FEW = 0.01  # of the steps with a constraint
_ITERATIONS = range(2, 9)
_FEWEST_STEPS = 10  # that give a median
_CONVERGED = 20  # iterations of MuJoCo's Newton solver


@dataclass(frozen=True)
class Agreement:
    iterations: int
    errors: Any
    warnings: list[str]


def check(physics: Physics, floor_pairs: Sequence[Pair], iterations: int | None) -> Agreement:
    """Raise unless the steps agree. Given iterations are only measured, since a user may trade accuracy for speed."""
    model = physics.tree.model
    steps = transitions(_reference(model, floor_pairs), physics.frame_skip, spread=1)
    if len(steps) < _FEWEST_STEPS:
        raise InputError("from_mujoco cannot check this model, since it is unstable in MuJoCo itself. Try a shorter timestep")
    before, ctrl, after = (np.array([getattr(step, field) for step in steps]).T.copy() for field in ("before", "ctrl", "after"))
    in_contact, at_limit = np.array([(bool(step.touching), step.at_limit) for step in steps]).T
    constrained = in_contact | at_limit
    # Relative to what a step changes, which is far less than the state. The second term serves a model at rest.
    scale = np.linalg.norm(after - before, axis=0) + 1e-5 * (1 + np.linalg.norm(after, axis=0))

    def errors(count: int) -> Any:
        with np.errstate(all="ignore"):
            qpos, qvel = physics.step(Vector(before[: model.nq]), Vector(before[model.nq :]), Vector(ctrl), count)
            return np.nan_to_num(np.linalg.norm(np.array([*qpos, *qvel]) - after, axis=0) / scale, nan=np.inf)

    tried, inexact, few = {}, {}, _FEW * constrained.sum()
    for count in _ITERATIONS:
        tried[count] = errors(count)
        inexact[count] = np.sum(tried[count] > _INEXACT)
        if inexact[count] <= few:
            break
    kinds = {"in all": np.full(len(steps), True), "with no limit or contact": ~constrained, "at a limit": at_limit & ~in_contact, "in contact": in_contact}
    for kind, among in kinds.items():
        if among.sum() >= _FEWEST_STEPS and (median := np.median(tried[count][among])) > _LARGEST_MEDIAN:
            raise InputError(
                f"from_mujoco's step differs from that of MuJoCo {mujoco.__version__} by {median:.1e} in the median of {among.sum()} steps {kind}. "
                "The model uses something that is not translated, such as a callback"
            )

    warnings = []
    if constrained.any() and (model.opt.solver != mujoco.mjtSolver.mjSOL_NEWTON or model.opt.iterations < _CONVERGED):
        warnings.append("from_mujoco solves limits and contacts exactly, so it differs a little from this model's solver and iterations, which stop early")
    if iterations is None:
        iterations = next(count for count in tried if inexact[count] <= max(few, min(inexact.values()) * 1.5))
        if inexact[iterations] > few:
            share, worst = inexact[iterations] / len(steps), tried[iterations].max()
            warnings.append(f"from_mujoco's step differs from MuJoCo's in {share:.1%} of the self-check's steps, by up to {worst:.0e} of the state's change")
    return Agreement(iterations, tried[iterations] if iterations in tried else errors(iterations), warnings)


def _reference(model: Any, floor_pairs: Sequence[Pair]) -> Any:
    """The model with only the contacts that are translated, and a solver that converges."""
    reference = copy.copy(model)
    keep_only(reference, floor_pairs)
    options = reference.opt
    options.solver, options.iterations, options.ls_iterations, options.tolerance = mujoco.mjtSolver.mjSOL_NEWTON, 100, 50, 1e-15
    return reference
