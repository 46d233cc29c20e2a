"""Train on the MuJoCo model of Gymnasium's Reacher, and score the policy in Gymnasium itself, where -3.75 counts as solved."""

from typing import Any

import gymnasium
import numpy as np

import dpgpd

env = gymnasium.make("Reacher-v5")
step = dpgpd.from_mujoco(env)  # (qpos, qvel, ctrl) -> (qpos, qvel)

p = dpgpd.Problem(discount=1, horizon=50, name="reacher")
angle = p.state("angle", 2, init=dpgpd.uniform(-0.1, 0.1))
speed = p.state("speed", 2, init=dpgpd.uniform(-0.005, 0.005))
torque = p.action("torque", min=step.ctrl_min, max=step.ctrl_max)
area, bearing = p.noise("place", dpgpd.uniform([0, 0], [1, 2 * np.pi]), per="episode")
goal = 0.2 * np.sqrt(area) * np.array([np.cos(bearing), np.sin(bearing)])  # anywhere in a disc

# The model's last two joints hold the goal, which stays still.
qpos, qvel = np.concatenate([angle, goal]), np.concatenate([speed, [0, 0]])
next_qpos, next_qvel = step(qpos, qvel, torque)
p.next((angle, speed), (next_qpos[:2], next_qvel[:2]))


def miss(qpos: Any) -> Any:
    return (step.position("fingertip", qpos) - step.position("target", qpos))[:2]


p.maximize(-np.linalg.norm(miss(next_qpos)) - np.sum(torque**2))
p.observe(np.cos(angle), np.sin(angle), goal, speed, miss(qpos))
p.policy(features="neural")

run = p.train(max_steps=120_000_000)
print(run)
verdict = dpgpd.certify(run, env, episodes=1000, seed=0)
print(f"In Gymnasium the mean return is {verdict.objective.mean:.2f}")
