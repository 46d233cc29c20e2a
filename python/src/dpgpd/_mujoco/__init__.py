"""A MuJoCo model as a step that can be traced. Only this file can be imported without MuJoCo."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import InputError

if TYPE_CHECKING:
    from .step import MujocoStep


def from_mujoco(
    model: Any, frame_skip: int | None = None, *,
    floor_geoms: Iterable[str | int] | None = None, ignore_collisions: bool = False, iterations: int | None = None,
) -> MujocoStep:  # fmt: skip
    """Make a MuJoCo model a function (qpos, qvel, ctrl) -> (qpos, qvel) that takes a problem's values, or numbers.

    The model is a path, a string of XML, an MjModel or a Gymnasium environment. A step is `frame_skip` of MuJoCo's:
    by default the environment's, or else 1. It is checked against MuJoCo's own, and what is not supported is refused by name.

    Geoms touch only planes. `floor_geoms` has the names or numbers of those that do, by default all that can; fewer make a
    cheaper step. A model that needs other contacts is refused, unless `ignore_collisions` lets its geoms pass through each other.
    `iterations` is the count for solving limits and contacts, by default the fewest that make 99% of such steps exact.
    """
    from . import collisions, selfcheck, support
    from .contacts import can_reach
    from .kinematics import Tree
    from .load import load
    from .physics import Physics
    from .step import MujocoStep

    for name, count in (("frame_skip", frame_skip), ("iterations", iterations)):
        if count is not None and not (isinstance(count, int | np.integer) and count > 0):
            raise InputError(f"{name} must be a whole number above 0, and not {count!r}")
    model, own_skip = load(model)
    frame_skip = int(frame_skip or own_skip)
    support.refuse_unsupported(model)
    tree = Tree(model)
    floor_pairs = collisions.floor_pairs(model, None if floor_geoms is None else [floor_geoms] if isinstance(floor_geoms, str) else list(floor_geoms))
    reachable = [pair for pair in floor_pairs if can_reach(tree, *pair)]
    support.refuse_unsupported_contacts(model, reachable)
    cautions = [] if ignore_collisions else collisions.judge_other_collisions(model, frame_skip)
    physics = Physics(tree, reachable, frame_skip)
    agreement = selfcheck.check(physics, floor_pairs, iterations)
    for caution in cautions + agreement.warnings:
        warnings.warn(caution, stacklevel=2)
    return MujocoStep(physics, agreement)
