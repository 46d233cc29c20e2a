"""The limits of the joints."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .algebra import Vector, times
from .options import has_constraints
from .softness import Softness


@dataclass(frozen=True)
class Stop:
    """A limit at one moment."""

    joint: int
    inwards: Any  # 1 or -1
    weight: Any
    target: Any  # the joint's acceleration

    def pushes(self, acceleration: Any) -> Any:
        return times(self.inwards, self.target - acceleration) > 0


class Limits:
    def __init__(self, model: Any) -> None:
        self._limits = [
            (joint, *(model.jnt_range[joint] + [margin, -margin]).tolist(), Softness(model, model.jnt_solref[joint], model.jnt_solimp[joint], inverse_mass))
            for joint, (margin, inverse_mass) in enumerate(zip(model.jnt_margin, model.dof_invweight0))
            if model.jnt_limited[joint] and has_constraints(model, "LIMIT")
        ]

    def stops(self, qpos: Vector, qvel: Vector) -> list[Stop]:
        stops = []
        for joint, low, high, softness in self._limits:
            to_middle = (low + high) / 2 - qpos.elements[joint]
            # Only the nearer end can push, unless the margins overlap.
            for inwards in [np.sign(to_middle)] if low < high else [1.0, -1.0]:
                weight, push = softness.at(times(inwards, to_middle) - (high - low) / 2)
                stops.append(Stop(joint, inwards, weight, times(inwards, push) - softness.damping * qvel.elements[joint]))
        return stops
