"""The inertia of the links, and the forces on them: those of motion, gravity and the fluid."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .algebra import AXES, SPATIAL_ZERO, ZERO, Symmetric, Vector, add_outer, combination, constant, force_at, plus, snapped, times
from .kinematics import WORLD, Frame, Pose, Tree
from .options import has_fluid, has_passive_forces, is_enabled

_LEAST = 1e-15  # MuJoCo takes a smaller mass or moment for none


@dataclass(frozen=True)
class _Mass:
    """All the bodies of a link as one. Its inertia is that of a ball, and an excess along up to two axes."""

    mass: float
    centre: Vector
    moment: float
    excess: list[tuple[Vector, float]]


@dataclass(frozen=True)
class _Drag:
    """The box that stands for a body in the fluid. Along and about its axes, drag is (viscous + quadratic*|speed|)*speed."""

    link: int
    centre: Vector
    axes: list[Vector]
    viscous: list[float]
    quadratic: list[float]


class Bodies:
    def __init__(self, tree: Tree) -> None:
        model = tree.model
        moving = [body for body in range(model.nbody) if tree.link_of(body) != WORLD and model.body_mass[body] >= _LEAST]
        gravity = model.opt.gravity * is_enabled(model, "GRAVITY")
        self._gravity, self._wind = constant(gravity), constant(model.opt.wind)
        self._masses = [_merged(tree, link, [body for body in moving if tree.link_of(body) == link]) for link in range(model.nv)]
        self._drags = [_drag(tree, body) for body in moving if has_fluid(model)]
        self._lifts = [
            (tree.link_of(body), _centre(tree, body), Vector((-gravity * model.body_mass[body] * model.body_gravcomp[body]).tolist()))
            for body in moving
            if model.body_gravcomp[body] and has_passive_forces(model)
        ]

    def inertias(self, pose: Pose) -> list[Symmetric]:
        """Each link's, about the origin."""
        inertias: list[Symmetric] = [{} for _ in self._masses]
        for link, (mass, frame, inertia) in enumerate(zip(self._masses, pose.frames, inertias)):
            centre = frame.point(mass.centre)
            parts = [(force_at(centre, unit), mass.mass) for unit in AXES]
            parts += [(force_at(ZERO, ZERO, unit), mass.moment) for unit in AXES]
            parts += [(force_at(ZERO, ZERO, frame.turned(axis)), excess) for axis, excess in mass.excess]
            for direction, amount in parts:
                felt = pose.felt(link, direction)
                add_outer(inertia, felt * amount, felt)
        return inertias

    def forces(self, pose: Pose, qvel: Vector, motions: list[Vector]) -> list[Vector]:
        """On each link, while no joint accelerates."""
        forces = self._inertial_forces(pose, qvel, motions)
        for link, centre, lift in self._lifts:
            forces[link] += force_at(pose.frames[link].point(centre), lift)
        for drag in self._drags:
            forces[drag.link] -= self._resistance(drag, pose.frames[drag.link], motions[drag.link])
        return forces

    def _inertial_forces(self, pose: Pose, qvel: Vector, motions: list[Vector]) -> list[Vector]:
        """The recursive Newton-Euler method. Gravity enters as the world's acceleration upwards."""
        forces = [SPATIAL_ZERO] * len(self._masses)
        accelerations = [(ZERO, ZERO - self._gravity)] * len(pose.frames)  # angular, and of the anchor
        for i, (link, mass, frame, speed) in enumerate(zip(pose.tree.links, self._masses, pose.frames, qvel)):
            spin, (angular, linear) = motions[link.parent].angular, accelerations[link.parent]
            linear += _relative_acceleration(frame.offset, spin, angular)
            if link.is_hinge:
                angular += spin.cross(frame.motion.angular * speed)
            else:
                linear += spin.cross(frame.motion.linear * times(2.0, speed))
            accelerations[i] = angular, linear
            spin, arm = motions[i].angular, frame.turned(mass.centre)
            torque = angular * -mass.moment
            for axis, excess in mass.excess:
                axis = frame.turned(axis)
                torque -= (axis * (axis @ angular) + spin.cross(axis) * (axis @ spin)) * excess
            forces[i] = force_at(frame.anchor + arm, (linear + _relative_acceleration(arm, spin, angular)) * -mass.mass, torque)
        return forces

    def _resistance(self, drag: _Drag, frame: Frame, motion: Vector) -> Vector:
        centre, axes = frame.point(drag.centre), [frame.turned(axis) for axis in drag.axes]
        through_fluid = motion.linear + motion.angular.cross(centre) - self._wind
        speeds = [axis @ velocity for velocity in (motion.angular, through_fluid) for axis in axes]
        parts = [times(plus(viscous, times(quadratic, abs(speed))), speed) for speed, viscous, quadratic in zip(speeds, drag.viscous, drag.quadratic)]
        return force_at(centre, combination(axes, parts[3:]), combination(axes, parts[:3]))


def _relative_acceleration(arm: Vector, spin: Vector, angular_acceleration: Vector) -> Vector:
    return angular_acceleration.cross(arm) + spin.cross(spin.cross(arm))


def _centre(tree: Tree, body: int) -> Vector:
    return tree.local(tree.link_of(body), tree.rest.xipos[body])


def _merged(tree: Tree, link: int, bodies: list[int]) -> _Mass:
    if not bodies:
        return _Mass(0.0, ZERO, 0.0, [])
    masses, centres = tree.model.body_mass[bodies], tree.rest.xipos[bodies]
    centre = masses @ centres / masses.sum()
    inertia: Any = 0
    for body, mass, arm in zip(bodies, masses, centres - centre):
        axes = tree.rest.ximat[body].reshape(3, 3)
        inertia += axes * tree.model.body_inertia[body] @ axes.T + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    scale = np.trace(inertia) or 1.0
    moments, axes = np.linalg.eigh(snapped(inertia / scale))
    excess = [(constant(axis), float(scale * more)) for axis, more in zip(axes.T, snapped(moments - moments[1])) if more]
    return _Mass(float(masses.sum()), tree.local(link, centre), float(scale * moments[1]), excess)


def _drag(tree: Tree, body: int) -> _Drag:
    options, moments = tree.model.opt, tree.model.body_inertia[body]
    sides = np.sqrt(6 * np.maximum(moments.sum() - 2 * moments, _LEAST) / tree.model.body_mass[body])
    others = np.roll(sides, 1), np.roll(sides, 2)
    viscous = np.pi * max(options.viscosity, 0) * np.repeat([sides.mean() ** 3, 3 * sides.mean()], 3)
    quadratic = max(options.density, 0) * np.concatenate([sides * (others[0] ** 4 + others[1] ** 4) / 64, others[0] * others[1] / 2])
    axes = [constant(axis) for axis in tree.rest.ximat[body].reshape(3, 3).T]
    return _Drag(tree.link_of(body), _centre(tree, body), axes, viscous.tolist(), quadratic.tolist())
