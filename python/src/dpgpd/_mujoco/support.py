"""Refuses, by name, whatever acts on a model's motion and is not translated."""

from collections.abc import Iterator, Sequence
from typing import Any

import mujoco
import numpy as np

from .._errors import InputError
from .contacts import surface
from .options import described, has_constraints, has_fluid, listing

_HARMLESS_FLAGS = ("override", "energy", "fwdinv", "invdiscrete", "multiccd", "island")

# By the field of a model that is not 0 for an element that uses it. Older versions of MuJoCo lack some.
_FEATURES = {
    "jnt_stiffnesspoly": ("joint", "polynomial stiffness"),
    "dof_dampingpoly": ("joint", "polynomial damping"),
    "jnt_actgravcomp": ("joint", "actuatorgravcomp"),
    "actuator_damping": ("actuator", "actuator damping"),
    "actuator_dampingpoly": ("actuator", "actuator damping"),
    "actuator_armature": ("actuator", "actuator armature"),
    "actuator_delay": ("actuator", "a delay"),
}


def refuse_unsupported(model: Any) -> None:
    if not model.nv:
        raise InputError("the model has no joints")
    # The later checks number degrees of freedom as joints, which these joints upset.
    _refuse([*_of_other_kinds(model, "joint", model.jnt_type, mujoco.mjtJoint, ("hinge", "slide"), "a {} joint")])
    _refuse([*_in_options(model), *_in_elements(model), *_in_actuators(model)])


def refuse_unsupported_contacts(model: Any, floor_pairs: Sequence[tuple[int, int]]) -> None:
    _refuse([*_in_contacts(model, floor_pairs)], ". To keep a geom off the floor, list the others in floor_geoms")


def _refuse(features: list[str], advice: str = "") -> None:
    if features:
        raise InputError(f"from_mujoco does not support {listing(features, '; ')}{advice}")


def _word(enumeration: Any, value: int) -> str:
    return str(enumeration(int(value)).name).split("_", 1)[1].lower()


def _of_other_kinds(model: Any, element: str, kinds: Any, enumeration: Any, supported: Sequence[str], feature: str) -> Iterator[str]:
    for number, kind in enumerate(kinds):
        if (word := _word(enumeration, kind)) not in supported:
            yield f"{feature.format(word)}, in {described(model, element, number)}"


def _users(model: Any, field: str) -> list[int]:
    return [number for number, values in enumerate(getattr(model, field, ())) if np.any(values)]


def _in_options(model: Any) -> Iterator[str]:
    integrator = _word(mujoco.mjtIntegrator, model.opt.integrator)
    if integrator not in ("euler", "rk4", "implicitfast"):
        yield f"the {integrator} integrator (it takes Euler, RK4 and implicitfast)"
    if integrator == "implicitfast" and has_fluid(model):
        yield "the implicitfast integrator with density or viscosity"
    for name, flag in mujoco.mjtEnableBit.__members__.items():
        if name.startswith("mjENBL_") and model.opt.enableflags & int(flag) and (word := _word(mujoco.mjtEnableBit, flag)) not in _HARMLESS_FLAGS:
            yield f"the flag {word}"


def _in_elements(model: Any) -> Iterator[str]:
    for feature, element, numbers in [
        *((feature, element, _users(model, field)) for field, (element, feature) in _FEATURES.items()),
        ("frictionloss", "joint", _users(model, "dof_frictionloss") if has_constraints(model, "FRICTIONLOSS") else ()),
        ("the ellipsoid fluid model", "geom", _users(model, "geom_fluid") if has_fluid(model) else ()),
        ("mocap", "body", np.flatnonzero(model.body_mocapid >= 0).tolist()),
        ("tendons", "tendon", range(model.ntendon)),
        ("equality constraints", "equality", range(model.neq) if has_constraints(model, "EQUALITY") else ()),
        ("explicit contact pairs", "pair", range(model.npair) if has_constraints(model, "CONTACT") else ()),
        ("flexes", "flex", range(model.nflex)),
        ("plugins", "plugin", range(model.nplugin)),
    ]:
        yield from (f"{feature}, in {described(model, element, number)}" for number in numbers)


def _in_actuators(model: Any) -> Iterator[str]:
    yield from _of_other_kinds(model, "actuator", model.actuator_trntype, mujoco.mjtTrn, ("joint", "jointinparent"), "a {} transmission")
    yield from _of_other_kinds(model, "actuator", model.actuator_dyntype, mujoco.mjtDyn, ("none",), "activation dynamics ({})")
    yield from _of_other_kinds(model, "actuator", model.actuator_gaintype, mujoco.mjtGain, ("fixed", "affine"), "a {} gain")
    yield from _of_other_kinds(model, "actuator", model.actuator_biastype, mujoco.mjtBias, ("none", "affine"), "a {} bias")


def _in_contacts(model: Any, floor_pairs: Sequence[tuple[int, int]]) -> Iterator[str]:
    for plane, geom in floor_pairs:
        where = f"where {described(model, 'geom', geom)} touches {described(model, 'geom', plane)}"
        shape, dimensions = _word(mujoco.mjtGeom, model.geom_type[geom]), surface(model, plane, geom).dimensions
        used = {
            f"{shape} contacts": shape not in ("sphere", "capsule", "box"),
            f"condim {dimensions}": dimensions > 3,
            "elliptic cones": dimensions > 1 and model.opt.cone != mujoco.mjtCone.mjCONE_PYRAMIDAL,
            "noslip iterations": dimensions > 1 and model.opt.noslip_iterations > 0,
            **{field: not {plane, geom}.isdisjoint(_users(model, f"geom_{field}")) for field in ("adhesion", "surfacevel")},
        }
        yield from (f"{feature}, {where}" for feature, is_used in used.items() if is_used)
