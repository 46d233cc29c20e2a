"""The accelerations under limits and contacts.

They minimize a cost that is quadratic once it is known which constraints push. Each iteration solves for one
guess of those, and takes the next guess from the answer. A guess that repeats is exact.
"""

from dataclasses import dataclass
from typing import Any

from .algebra import SPATIAL_ZERO, Symmetric, Vector, added, gated, plus, solve, times
from .contacts import Contact
from .kinematics import Pose
from .limits import Stop


@dataclass(frozen=True)
class Guess:
    """Whether each stop, and each edge of each contact, pushes."""

    stops: list[Any]
    contacts: list[list[Any]]


@dataclass(frozen=True)
class Equations:
    """mass @ acceleration = forces + those of the constraints."""

    pose: Pose
    mass: Symmetric
    forces: Vector
    stops: list[Stop]
    contacts: list[Contact]

    def solve(self, guess: Guess | None, iterations: int) -> tuple[Vector, Guess]:
        """The accelerations, and a guess for the next moment."""
        if guess is None:  # a poorer start than the last moment's, which takes one more iteration
            guess, iterations = self._guess_from(self.forces * 0.0), iterations + 1
        for _ in range(iterations):
            acceleration = self._acceleration(guess)
            guess = self._guess_from(acceleration)
        return acceleration, guess

    def _guess_from(self, acceleration: Vector) -> Guess:
        of_links = self.pose.motions(acceleration) if self.contacts else []
        return Guess([stop.pushes(acceleration.elements[stop.joint]) for stop in self.stops], [each.pushes(of_links[each.link]) for each in self.contacts])

    def _acceleration(self, guess: Guess) -> Vector:
        mass, forces = dict(self.mass), list(self.forces)
        for stop, pushes in zip(self.stops, guess.stops):
            weight, joint = gated(pushes, stop.weight), stop.joint
            mass[joint, joint] = plus(mass[joint, joint], weight)
            forces[joint] = plus(forces[joint], times(weight, stop.target))
        if not self.contacts:
            return solve(mass, Vector(forces))
        # Summing by link is far cheaper than giving each contact a Jacobian.
        inertias: list[Symmetric] = [{} for _ in forces]
        loads = [SPATIAL_ZERO] * len(forces)
        for contact, pushing in zip(self.contacts, guess.contacts):
            loads[contact.link] += contact.load(pushing, inertias[contact.link])
        return solve(added(mass, self.pose.joint_inertia(inertias)), Vector(forces) + self.pose.joint_forces(loads))
