"""Tiny environments with known answers."""

import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")
spaces = gymnasium.spaces


class Tank(gymnasium.Env):
    """The level starts at random and then is the last action, which is also the reward. Its square is the cost."""

    observation_space = spaces.Box(-1, 1, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, change=lambda env, outcome: outcome, **attributes):
        vars(self).update(attributes)
        self.change, self.steps, self.seeds, self.closed = change, 0, [], False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seeds.append(seed)
        self.t, self.start = 0, self.np_random.uniform(-1, 1)
        return np.array([self.start]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.t, self.steps, level = self.t + 1, self.steps + 1, float(np.ravel(action)[0])
        return self.change(self, (np.array([level]), level + 0.01 * self.start, False, False, {"cost": level**2}))

    def close(self):
        self.closed = True


def with_values(**values):
    """A change to some of the values of Tank's step, each a function of the environment."""
    names = ("observation", "reward", "terminated", "truncated", "info")
    return lambda env, outcome: tuple(values[name](env) if name in values else old for name, old in zip(names, outcome))


def safety(env, outcome):
    return *outcome[:2], float(env.t == 2), *outcome[2:4], {}
