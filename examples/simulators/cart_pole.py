"""MuJoCo's InvertedPendulum, pushed about and scored as cart-pole.toml says.

    dpgpd train cart-pole.toml --simulator 'python cart_pole.py'
"""

from typing import Any

import numpy as np
from gym_adapter import judge, make


class Pushed:
    """Adds a random push to each action, and puts the problem's signals in info."""

    def __init__(self) -> None:
        self.env: Any = make("InvertedPendulum-v5", reset_noise_scale=0.03)
        self.action_space, self.close = self.env.action_space, self.env.close
        self.state = np.zeros(4)

    def reset(self, seed: int | None) -> tuple[Any, dict[str, float]]:
        self.state, info = self.env.reset(seed=seed)
        return self.state, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, float]]:
        info = {"error": self.state[0] ** 2 + self.state[1] ** 2, "effort": action[0] ** 2}
        self.state, reward, fell, truncated, _ = self.env.step(action + self.env.np_random.normal(0, 0.1))
        return self.state, reward, fell, truncated, info


judge(Pushed, {"objective": "average:error", "effort": "average:effort", "fell": "ever:terminated"})
