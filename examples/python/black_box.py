"""Swing Gymnasium's pendulum up within a budget on its torque, with no equations, and give a baseline the same test."""

from typing import Any

import gymnasium
import numpy as np

import dpgpd


def effort(observation: Any, action: Any, info: Any) -> Any:
    return action[0] ** 2


def pump_then_hold(observation: Any) -> Any:
    cos, sin, speed = observation
    missing_energy = 15 * (1 - cos) - speed**2 / 2
    return np.clip(-10 * sin - 2 * speed if cos > 0.85 else missing_energy * speed, -2, 2)


costs = {"effort": (effort, 70)}  # its sum over an episode, on average
run = dpgpd.learn("Pendulum-v1", steps=10_000, costs=costs, seed=0, simulator_episodes=1000)
print(run)

env = gymnasium.make("Pendulum-v1")  # an environment of your own works as an id does
for policy in (run, pump_then_hold):
    print(dpgpd.certify(policy, env, costs=costs, episodes=200, seed=1))

observation, _ = env.reset(seed=2)
action, memory = run.predict(observation)
env.step(action)
