"""How hard one of MuJoCo's soft constraints pushes, from its solref and solimp."""

from typing import Any

import numpy as np

from .algebra import gated, plus, times
from .options import is_enabled

_LEAST = 1e-15
_IMPEDANCES = (0.0001, 0.9999)
_DEFAULT_SOLREF = (0.02, 1.0)


class Softness:
    """A constraint's force is weight*(target - acceleration) where that is positive, with target = push - damping*speed."""

    def __init__(self, model: Any, solref: Any, solimp: Any, inverse_mass: float) -> None:
        self._shallow, self._deep, self._midpoint = np.clip(solimp[[0, 1, 3]], *_IMPEDANCES).tolist()
        self._width, self._power = float(solimp[2]), max(float(solimp[4]), 1.0)
        self._mass = 1 / max(float(inverse_mass), _LEAST)
        first, second = solref.tolist() if (solref[0] > 0) == (solref[1] > 0) else _DEFAULT_SOLREF
        if first > 0:
            time_constant = max(first, 2 * model.opt.timestep) if is_enabled(model, "REFSAFE") else first
            self._stiffness, self.damping = 1 / (self._deep * time_constant * second) ** 2, 2 / (self._deep * time_constant)
        else:
            self._stiffness, self.damping = -first / self._deep**2, -second / self._deep

    def at(self, depth: Any) -> tuple[Any, Any]:
        """The weight and the push, at this depth into the margin."""
        impedance = self._impedance(depth)
        return gated(depth > 0, self._mass * impedance / (1 - impedance)), times(self._stiffness * impedance, depth)

    def _impedance(self, depth: Any) -> Any:
        if self._shallow == self._deep or self._width <= _LEAST:
            return (self._shallow + self._deep) / 2
        rise, power, midpoint = self._deep - self._shallow, self._power, self._midpoint
        inset = 0.0 if power.is_integer() else _LEAST  # the higher derivatives of other powers are infinite at 0
        x = np.clip(depth / self._width, inset, 1 - inset)
        if power == 1:
            return plus(self._shallow, rise * x)
        below, above = rise / midpoint ** (power - 1) * x**power, rise / (1 - midpoint) ** (power - 1) * (1 - x) ** power
        return np.where(x <= midpoint, plus(self._shallow, below), self._deep - above)
