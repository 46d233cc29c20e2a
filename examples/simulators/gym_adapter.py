"""Judge a dpgpd policy in a Gymnasium or Safety-Gymnasium environment.

    dpgpd eval RUN --simulator 'python gym_adapter.py Pendulum-v1'
    dpgpd eval RUN --simulator 'python gym_adapter.py SafetyPointGoal1-v0 --safety --constraint hazard=sum:cost'

The objective is the sum of rewards. The policy's inputs are the observation, in order.
"""

import argparse
import csv
import importlib
import os
import sys
from typing import Any

import gymnasium
import numpy as np


def total(values: list[float], over: str, horizon: int, discount: float) -> float:
    """Score an episode as a problem file does. The steps after an early ending count as 0."""
    return {
        "sum": float(np.dot(values, discount ** np.arange(len(values)))),
        "average": sum(values) / horizon,
        "final": values[-1],
        "ever": float(any(values)),
        "max": max(values),
        "min": min(values),
    }[over]


def judge(env: Any, signals: dict[str, str], horizon: int, discount: float = 1.0) -> None:
    """Print dpgpd's table. signals maps each column to OVER:KEY, where KEY is in info, or is one of those added below."""
    sys.path.insert(0, os.environ["DPGPD_POLICY"])
    policy = importlib.import_module("policy")
    sources = [text.split(":", 1) for text in signals.values()]
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(signals)
    for episode in range(int(os.environ["DPGPD_EPISODES"])):
        # Gymnasium is seeded once, and its later resets go on from there.
        observation, _ = env.reset(seed=None if episode else int(os.environ["DPGPD_SEED"]))
        memory, steps = policy.start(1), []
        for _ in range(horizon):
            action, memory = policy.step(np.reshape(observation, (1, -1)), memory)
            observation, reward, *cost, terminated, truncated, info = env.step(action[0].astype(env.action_space.dtype))
            step = {"reward": reward, "loss": -reward, "terminated": terminated, **info}
            if cost:  # Safety-Gymnasium's sixth value
                step["cost"] = cost[0]
            steps.append(step)
            if terminated or truncated:
                break
        table.writerow(total([float(s[key]) for s in steps], over, horizon, discount) for over, key in sources)
    env.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--safety", action="store_true", help="make the environment with Safety-Gymnasium")
    parser.add_argument("--objective", default="sum:reward", metavar="OVER:KEY", help="sum:loss is minus the rewards")
    parser.add_argument("--constraint", action="append", default=[], metavar="NAME=OVER:KEY")
    parser.add_argument("--horizon", type=int, help="default: the environment's limit")
    parser.add_argument("--discount", type=float, default=1.0)
    args = parser.parse_args()
    made = (importlib.import_module("safety_gymnasium") if args.safety else gymnasium).make(args.env)
    columns = {"objective": args.objective} | dict(text.split("=", 1) for text in args.constraint)
    judge(made, columns, args.horizon or made.spec.max_episode_steps, args.discount)
