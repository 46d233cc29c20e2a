"""Judge a dpgpd policy in a Gymnasium or Safety-Gymnasium environment.

    dpgpd eval RUN --simulator 'python gym_adapter.py Pendulum-v1'
    dpgpd eval RUN --simulator 'python gym_adapter.py SafetyPointGoal1-v0 --safety --constraint hazard=sum:cost'

The objective is the sum of rewards. The policy's inputs are the observation, in order; a Discrete one is its number.
State a Discrete action as the space numbers it: Discrete(3, start=-1) is values = [-1, 0, 1]. Each element of a
MultiDiscrete or MultiBinary space is an element of the actions, with values or integer = true.
"""

import argparse
import csv
import importlib
import os
import sys
from typing import Any

import numpy as np

# Only the table may go to standard output. Whatever an environment prints, in Python or in C, goes to standard error.
TABLE = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)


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


def problem_horizon() -> int:
    return int(os.environ["DPGPD_HORIZON"])


def make(name: str, safety: bool = False, **options: Any) -> Any:
    """Make an environment whose episodes last as long as the problem's."""
    library = importlib.import_module("safety_gymnasium" if safety else "gymnasium")
    env = library.make(name, max_episode_steps=problem_horizon(), **options)
    if safety and hasattr(env.unwrapped, "task"):  # its tasks count the steps too
        env.unwrapped.task.num_steps = problem_horizon()
    return env


def in_space(space: Any, action: Any) -> Any:
    """Give the policy's action the form that the space takes. A float Box is left to clip its own."""
    if space.shape is None or np.size(action) != np.prod(space.shape):
        sys.exit(f"the policy's action has size {np.size(action)}, which does not fit the action space {space}")
    with np.errstate(invalid="ignore"):  # NaN is refused below
        converted = np.reshape(action, space.shape).astype(space.dtype)
    if np.issubdtype(space.dtype, np.floating):
        return converted
    if not np.array_equal(converted.ravel(), np.ravel(action)) or not space.contains(converted):
        sys.exit(
            f"the policy's action {np.ravel(action).tolist()} is not in the action space {space}: "
            "give the problem's action the same values, or integer = true with the same min and max"
        )
    return converted if space.shape else converted.item()  # environments use a Discrete action as a key


def judge(env: Any, signals: dict[str, str], horizon: int | None = None, discount: float | None = None) -> None:
    """Print dpgpd's table. signals maps each column to OVER:KEY, where KEY is in info, or is one of those added below."""
    if horizon not in (None, problem_horizon()):
        sys.exit(f"the problem has {problem_horizon()} steps in an episode, not {horizon}")
    horizon = problem_horizon()
    discount = float(os.environ["DPGPD_DISCOUNT"]) if discount is None else discount
    sys.path.insert(0, os.environ["DPGPD_POLICY"])
    policy = importlib.import_module("policy")
    sources = [text.split(":", 1) for text in signals.values()]
    table = csv.writer(TABLE, lineterminator="\n")
    table.writerow(signals)
    for episode in range(int(os.environ["DPGPD_EPISODES"])):
        # Gymnasium is seeded once, and its later resets go on from there.
        observation, _ = env.reset(seed=None if episode else int(os.environ["DPGPD_SEED"]))
        memory, steps = policy.start(1), []
        for _ in range(horizon):
            action, memory = policy.step(np.reshape(observation, (1, -1)), memory)
            observation, reward, *cost, terminated, truncated, info = env.step(in_space(env.action_space, action))
            step = {"reward": reward, "loss": -reward, "terminated": terminated, **info}
            if cost:  # Safety-Gymnasium's sixth value
                step["cost"] = cost[0]
            steps.append(step)
            if terminated:
                break
            if truncated and len(steps) < horizon:
                sys.exit(f"the environment cut an episode off after {len(steps)} of the problem's {horizon} steps")
        table.writerow(total([float(s[key]) for s in steps], over, horizon, discount) for over, key in sources)
    env.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--safety", action="store_true", help="make the environment with Safety-Gymnasium")
    parser.add_argument("--objective", default="sum:reward", metavar="OVER:KEY", help="sum:loss is minus the rewards")
    parser.add_argument("--constraint", action="append", default=[], metavar="NAME=OVER:KEY")
    parser.add_argument("--horizon", type=int, help="the problem's, which it is checked against")
    parser.add_argument("--discount", type=float, help="default: the problem's")
    args = parser.parse_args()
    columns = {"objective": args.objective} | dict(text.split("=", 1) for text in args.constraint)
    judge(make(args.env, args.safety), columns, args.horizon, args.discount)
