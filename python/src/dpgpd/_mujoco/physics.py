"""MuJoCo's integrators, over the equations of a model."""

from collections.abc import Sequence
from typing import Any

import mujoco

from .algebra import Symmetric, Vector, added, combination, is_zero, solve, times
from .bodies import Bodies
from .contacts import FloorPair
from .joints import damping, joint_forces
from .kinematics import Pose, Tree
from .limits import Limits
from .options import is_enabled
from .solver import Equations, Guess


class Physics:
    def __init__(self, tree: Tree, floor_pairs: Sequence[tuple[int, int]], frame_skip: int) -> None:
        self.tree, self.frame_skip = tree, frame_skip
        self._model, self._h = tree.model, float(tree.model.opt.timestep)
        self._bodies, self._limits = Bodies(tree), Limits(tree.model)
        self._floor_pairs = [FloorPair(tree, plane, geom) for plane, geom in floor_pairs]

    def step(self, qpos: Vector, qvel: Vector, ctrl: Vector, iterations: int) -> tuple[Vector, Vector]:
        substep = self._runge_kutta if self._model.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else self._euler
        guess = None
        for _ in range(self.frame_skip):
            qpos, qvel, guess = substep(qpos, qvel, ctrl, guess, iterations)
        return qpos, qvel

    def _euler(self, qpos: Vector, qvel: Vector, ctrl: Vector, guess: Guess | None, iterations: int) -> tuple[Vector, Vector, Guess]:
        equations, actuator_damping = self._equations(qpos, qvel, ctrl)
        acceleration, guess = equations.solve(guess, iterations)
        if self._model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST:
            acceleration = _damped(acceleration, equations.mass, (damping(self._model) + actuator_damping) * self._h)
        elif is_enabled(self._model, "EULERDAMP"):
            acceleration = _damped(acceleration, equations.mass, damping(self._model) * self._h)
        qvel += acceleration * self._h
        return qpos + qvel * self._h, qvel, guess

    def _runge_kutta(self, qpos: Vector, qvel: Vector, ctrl: Vector, guess: Guess | None, iterations: int) -> tuple[Vector, Vector, Guess]:
        acceleration, guess = self._equations(qpos, qvel, ctrl)[0].solve(guess, iterations)
        speeds, accelerations = [qvel], [acceleration]
        for ahead in (self._h / 2, self._h / 2, self._h):
            place = qpos + speeds[-1] * ahead
            speeds.append(qvel + acceleration * ahead)
            acceleration, guess = self._equations(place, speeds[-1], ctrl)[0].solve(guess, iterations)
            accelerations.append(acceleration)
        weights = (1.0, 2.0, 2.0, 1.0)
        return qpos + combination(speeds, weights) * (self._h / 6), qvel + combination(accelerations, weights) * (self._h / 6), guess

    def _equations(self, qpos: Vector, qvel: Vector, ctrl: Vector) -> tuple[Equations, Vector]:
        pose = Pose(self.tree, qpos)
        motions = pose.motions(qvel)
        mass = added(pose.joint_inertia(self._bodies.inertias(pose)), _diagonal(self._model.dof_armature.tolist()))
        in_joints, actuator_damping = joint_forces(self._model, qpos, qvel, ctrl)
        forces = in_joints + pose.joint_forces(self._bodies.forces(pose, qvel, motions))
        contacts = [contact for pair in self._floor_pairs for contact in pair.contacts(pose, motions)]
        return Equations(pose, mass, forces, self._limits.stops(qpos, qvel), contacts), actuator_damping


def _damped(acceleration: Vector, mass: Symmetric, impulse: Vector) -> Vector:
    """Make damping implicit. `impulse` is each joint's damping times the timestep."""
    if all(map(is_zero, impulse)):
        return acceleration
    return acceleration - solve(added(mass, _diagonal(impulse)), Vector(map(times, impulse, acceleration)))


def _diagonal(elements: Any) -> Symmetric:
    return {(i, i): x for i, x in enumerate(elements)}
