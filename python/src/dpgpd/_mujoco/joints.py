"""The forces in the joints: those of springs, dampers and actuators."""

from typing import Any

import mujoco
import numpy as np

from .algebra import Vector, gated, minus, plus, times
from .options import is_enabled


def joint_forces(model: Any, qpos: Vector, qvel: Vector, ctrl: Vector) -> tuple[Vector, Vector]:
    """The force in each joint, and how fast the actuators' part of it falls with the joint's speed."""
    forces, actuator_damping = _actuation(model, qpos, qvel, ctrl)
    stiffness = (model.jnt_stiffness * is_enabled(model, "SPRING")).tolist()
    springs = Vector(map(times, stiffness, qpos - Vector(model.qpos_spring.tolist())))
    return forces - springs - Vector(map(times, damping(model), qvel)), actuator_damping


def damping(model: Any) -> Vector:
    return Vector((model.dof_damping * is_enabled(model, "DAMPER")).tolist())


def _actuation(model: Any, qpos: Vector, qvel: Vector, ctrl: Vector) -> tuple[Vector, Vector]:
    forces: list[Any] = [0.0] * model.nv
    dampings: list[Any] = [0.0] * model.nv
    for i, control in enumerate(ctrl):
        if not _is_active(model, i):
            continue
        joint, gear = model.actuator_trnid[i, 0], float(model.actuator_gear[i, 0])
        is_clamped = model.actuator_ctrllimited[i] and is_enabled(model, "CLAMPCTRL")
        clamped = np.clip(control, *model.actuator_ctrlrange[i]) if is_clamped else control
        inputs = Vector((1.0, times(gear, qpos.elements[joint]), times(gear, qvel.elements[joint])))
        gain = model.actuator_gainprm[i, :3] * (1 if model.actuator_gaintype[i] == mujoco.mjtGain.mjGAIN_AFFINE else np.array([1, 0, 0]))
        bias = model.actuator_biasprm[i, :3] * (model.actuator_biastype[i] == mujoco.mjtBias.mjBIAS_AFFINE)
        force = plus(times(Vector(gain.tolist()) @ inputs, clamped), Vector(bias.tolist()) @ inputs)
        slope = plus(times(float(gain[2]), control), float(bias[2]))  # MuJoCo takes the control before its clamp here
        if model.actuator_forcelimited[i]:
            low, high = model.actuator_forcerange[i]
            force, slope = np.clip(force, low, high), gated((force > low) & (force < high), slope)
        forces[joint] = plus(forces[joint], times(gear, force))
        dampings[joint] = minus(dampings[joint], times(gear**2, slope))
    for joint in np.flatnonzero(model.jnt_actfrclimited) if is_enabled(model, "ACTUATION") else ():
        forces[joint] = np.clip(forces[joint], *model.jnt_actfrcrange[joint])
    return Vector(forces), Vector(dampings)


def _is_active(model: Any, actuator: int) -> bool:
    group = int(model.actuator_group[actuator])
    return is_enabled(model, "ACTUATION") and not (0 <= group <= 30 and model.opt.disableactuator >> group & 1)
