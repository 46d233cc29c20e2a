"""The step that from_mujoco returns."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from .._trace import Scalar, as_array, bad_input
from .._trace.values import is_constant, plain
from .algebra import Vector
from .kinematics import Pose
from .options import name_of
from .physics import Physics
from .selfcheck import Agreement


class MujocoStep:
    """(qpos, qvel, ctrl) -> (qpos, qvel), on a problem's values, on numbers, or on a row of numbers for each of many states.

    `dt` is the step's duration. `ctrl_min` and `ctrl_max` are infinite for a control with no limits.
    `errors` has the self-check's error in each of its steps, relative to the change of the state, and `error` is their median.
    """

    def __init__(self, physics: Physics, agreement: Agreement) -> None:
        self._physics, model = physics, physics.tree.model
        self.nq: int = model.nq
        self.nv: int = model.nv
        self.nu: int = model.nu
        self.dt: float = model.opt.timestep * physics.frame_skip
        self.qpos0 = model.qpos0.copy()
        self.ctrl_min, self.ctrl_max = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-np.inf], [np.inf]])
        self.iterations, self.errors = agreement.iterations, agreement.errors
        self.error = float(np.median(self.errors))

    def __repr__(self) -> str:
        errors = f"{self.error:.0e} in the median, {np.quantile(self.errors, 0.9):.0e} at 90% and {self.errors.max():.0e} at most"
        return f"<MuJoCo step of {self.dt:g} s with nq={self.nq} and nu={self.nu}; its error is {errors}>"

    def __call__(self, qpos: Any, qvel: Any, ctrl: Any = ()) -> tuple[Any, Any]:
        inputs = _vector(qpos, "qpos", self.nq), _vector(qvel, "qvel", self.nv), _vector(ctrl, "ctrl", self.nu)
        after = self._physics.step(*inputs, self.iterations)
        return _array(after[0], inputs), _array(after[1], inputs)

    def position(self, name: str, qpos: Any, *, kind: str | None = None) -> Any:
        """Where a body or a site is in the world. If both have the name, `kind` is "body" or "site"."""
        tree = self._physics.tree
        kinds = {"body": (range(tree.model.nbody), tree.rest.xpos), "site": (tree.model.site_bodyid, tree.rest.site_xpos)}
        if kind not in (None, *kinds):
            raise bad_input(f'kind is "body" or "site", and not {kind!r}')
        kinds = {each: places for each, places in kinds.items() if kind in (None, each)}
        found = [
            (bodies[i], points[i]) for each, (bodies, points) in kinds.items() if (i := mujoco.mj_name2id(tree.model, mujoco.mju_str2Type(each), name)) >= 0
        ]
        if not found:
            names = (name_of(tree.model, each, i) for each, (bodies, _) in kinds.items() for i in range(len(bodies)))
            raise bad_input(f'the model has no {" or ".join(kinds)} "{name}". It has {", ".join(filter(None, names)) or "none with a name"}')
        if len(found) > 1:
            raise bad_input(f'both a body and a site are named "{name}". Pass kind="body" or kind="site"')
        (body, point), joints = found[0], _vector(qpos, "qpos", self.nq)
        link = tree.link_of(body)
        frame = Pose(tree, joints).frames[link]
        return _array(frame.origin + frame.point(tree.local(link, point)), [joints])


def _vector(value: Any, name: str, size: int) -> Vector:
    is_traced = not is_constant(value)
    array = np.atleast_1d(plain(value) if is_traced else plain(value).astype(float))
    if array.shape[-1] != size or is_traced and array.ndim > 1:
        raise bad_input(f"{name} has {size} element{'s' * (size != 1)} in this model, and was given the shape {array.shape}")
    return Vector(x * 1.0 for x in np.moveaxis(array, -1, 0))  # a condition becomes a number


def _array(result: Vector, inputs: Sequence[Vector]) -> Any:
    given = [x for vector in inputs for x in vector]
    if any(isinstance(x, Scalar) for x in given):
        return as_array(result.elements)
    shape = np.broadcast_shapes(*map(np.shape, given))
    return np.stack([np.broadcast_to(x, shape) for x in result], axis=-1)
