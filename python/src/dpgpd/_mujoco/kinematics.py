"""Where the links of a model are, and how they move.

A link is all that one joint carries rigidly, and has that joint's number. Its frame sits on the joint's anchor and
has the world's axes at qpos0, so MuJoCo's own poses at qpos0 give every constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from .algebra import AXES, SPATIAL_ZERO, ZERO, Symmetric, Vector, added, combination, constant, is_negligible, is_zero, minus, plus, product, snapped, times

WORLD = -1  # lists by link keep the world's entry last


@dataclass(frozen=True)
class Link:
    parent: int
    is_hinge: bool
    axis: Vector
    offset: Vector  # from the parent's anchor
    qpos0: float
    carries_origin: bool


@dataclass(frozen=True)
class Frame:
    """A link's place.

    Motions and forces are taken about an origin that travels with the tree's leading slides, so that they
    lose no digits far from the world's. Those slides feel no torque, so each branch on them has an origin of its own.
    """

    origin: Vector = ZERO
    anchor: Vector = ZERO  # from the origin
    offset: Vector = ZERO  # of the anchor from the parent's
    rotation: Sequence[Vector] = AXES  # by columns
    motion: Vector = SPATIAL_ZERO  # for a unit of the joint's speed

    def turned(self, vector: Vector) -> Vector:
        return combination(self.rotation, vector)

    def point(self, local: Vector) -> Vector:
        """From the origin."""
        return self.anchor + self.turned(local)


class Tree:
    """The links of a model, which may form several trees."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.rest = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self.rest)
        self.links: list[Link] = []
        for joint, parent in enumerate(model.dof_parentid.tolist()):
            leads = parent == WORLD or self.links[parent].carries_origin and not self.links[parent].is_hinge
            is_hinge = model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE
            offset = self.local(parent, self.rest.xanchor[joint])
            self.links.append(Link(parent, bool(is_hinge), constant(self.rest.xaxis[joint]), offset, float(model.qpos0[joint]), leads))

    def link_of(self, body: int) -> int:
        moving = self.model.body_weldid[body]
        return int(self.model.body_dofadr[moving] + self.model.body_dofnum[moving] - 1) if moving else WORLD

    def chain(self, link: int) -> list[int]:
        """A link and those that carry it, towards the world."""
        return [] if link == WORLD else [link, *self.chain(self.links[link].parent)]

    def local(self, link: int, point_at_rest: Any) -> Vector:
        return constant(point_at_rest - (0 if link == WORLD else self.rest.xanchor[link]))


class Pose:
    """A tree at some qpos."""

    def __init__(self, tree: Tree, qpos: Vector) -> None:
        self.tree = tree
        self.frames = [Frame()] * (len(tree.links) + 1)
        # Hinges in a row on parallel axes make one turn: the rotation before it, its axis and its angle.
        turns: list[tuple[Sequence[Vector], Vector, Any]] = [(AXES, ZERO, 0.0)] * len(self.frames)
        for i, (link, q) in enumerate(zip(tree.links, qpos)):
            parent, moved = self.frames[link.parent], minus(q, link.qpos0)
            before, axis, angle = turns[i] = turns[link.parent]
            alignment = snapped(axis @ link.axis) if is_negligible(axis.cross(link.axis)) else 0.0
            direction = combination(before, link.axis) if alignment else parent.turned(link.axis)
            offset = parent.turned(link.offset if link.is_hinge else link.offset + link.axis * moved)
            frame = Frame(parent.origin + offset, ZERO) if link.carries_origin else Frame(parent.origin, parent.anchor + offset)
            if link.is_hinge:
                turns[i] = (before, axis, plus(angle, times(alignment, moved))) if alignment else (parent.rotation, link.axis, moved)
                rotation, motion = _rotated(*turns[i]), Vector((*direction, *frame.anchor.cross(direction)))
            else:
                rotation, motion = parent.rotation, Vector((*ZERO, *direction))
            self.frames[i] = replace(frame, offset=offset, rotation=rotation, motion=motion)

    def motions(self, speeds: Vector) -> list[Vector]:
        """Each link's motion, for these speeds of the joints."""
        motions = [SPATIAL_ZERO] * len(self.frames)
        for i, (link, speed) in enumerate(zip(self.tree.links, speeds)):
            motions[i] = motions[link.parent] + self.frames[i].motion * speed
        return motions

    def felt(self, link: int, force: Vector) -> Vector:
        """A force on a link, less the elements that no joint feels."""
        motions = [self.frames[i].motion for i in self.tree.chain(link)]
        return Vector(0.0 if all(map(is_zero, moved)) else x for x, *moved in zip(force, *motions))

    def joint_forces(self, forces: Sequence[Vector]) -> Vector:
        """What the joints feel of a force on each link."""
        carried = list(forces)
        for i, link in reversed(list(enumerate(self.tree.links))):
            if link.parent != WORLD:
                carried[link.parent] += carried[i]
        return Vector(frame.motion @ force for frame, force in zip(self.frames, carried))

    def joint_inertia(self, inertias: Sequence[Symmetric]) -> Symmetric:
        """What the joints feel of an inertia of each link, by the composite rigid body method."""
        carried, matrix = list(inertias), {}
        for i, link in reversed(list(enumerate(self.tree.links))):
            momentum = product(carried[i], self.frames[i].motion)
            matrix.update({(i, j): self.frames[j].motion @ momentum for j in self.tree.chain(i)})
            if link.parent != WORLD:
                carried[link.parent] = added(carried[link.parent], carried[i])
        return matrix


def _rotated(rotation: Sequence[Vector], axis: Vector, angle: Any) -> Sequence[Vector]:
    cosine, sine = np.cos(angle), np.sin(angle)
    along = [axis * x for x in axis]
    return [combination(rotation, kept + (unit - kept) * cosine + axis.cross(unit) * sine) for unit, kept in zip(AXES, along)]
