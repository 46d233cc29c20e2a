"""Judge a dpgpd policy in a Gymnasium or Safety-Gymnasium environment.

    dpgpd eval RUN --simulator 'python gym_adapter.py Pendulum-v1'
    dpgpd eval RUN --simulator 'python gym_adapter.py SafetyPointGoal1-v0 --safety --constraint hazard=sum:cost'

The objective is the sum of rewards. The policy's inputs are the observation, in order; a Discrete one is its number.
State a Discrete action as the space numbers it: Discrete(3, start=-1) is values = [-1, 0, 1]. Each element of a
MultiDiscrete or MultiBinary space is an element of the actions, with values or integer = true.

For a problem with [fit] it also writes logs, with the observation, the action, reward, terminated and each constraint.
"""

import argparse
import csv
import importlib
import itertools
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

# Only the table may go to standard output. Whatever an environment prints, in Python or in C, goes to standard error.
TABLE = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

COPIES = 16  # a call of the policy costs more than most steps, so environments share it
KEPT = 0.6  # the share of the last step's exploring noise that a step keeps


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


def limits(space: Any) -> tuple[Any, Any]:
    """The least and the greatest value of each element of an action."""
    if hasattr(space, "low"):
        return np.ravel(space.low), np.ravel(space.high)
    if hasattr(space, "start"):
        return np.ravel(space.start), np.ravel(space.start + (space.nvec if hasattr(space, "nvec") else space.n) - 1)
    return 0, 1  # MultiBinary


def in_space(space: Any, actions: Any) -> Any:
    """Give each row of actions the form that the space takes. A float Box is left to clip its own."""
    if space.dtype.kind == "f":
        return actions.astype(space.dtype).reshape(-1, *space.shape)
    with np.errstate(invalid="ignore"):  # NaN is refused below
        converted = actions.astype(space.dtype).reshape(-1, *space.shape)
    for action, taken in zip(actions, converted, strict=True):
        if not np.array_equal(taken.ravel(), action) or not space.contains(taken):
            sys.exit(
                f"the policy's action {action.tolist()} is not in the action space {space}: "
                "give the problem's action the same values, or integer = true with the same min and max"
            )
    return converted if space.shape else converted.tolist()  # environments use a Discrete action as a key


class Log:
    """The file of DPGPD_LOG, and the noise that explores while it is written."""

    def __init__(self, names: dict[str, list[str]], columns: list[str], space: Any, random: np.random.Generator) -> None:
        self.space, self.limits, self.random, self.episodes = space, limits(space), random, 0
        self.explore = float(os.environ.get("DPGPD_EXPLORE", "0"))
        inputs, others = names["inputs"], names["actions"] + columns
        # A policy names its inputs by their formulas, so [fit] may have other names for them.
        measured = os.environ.get("DPGPD_MEASURED", "").split(",")
        unknown = list(itertools.takewhile(lambda name: name and name not in inputs + others, measured))
        with open(os.environ["DPGPD_LOG"], "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(["episode", *(unknown if len(unknown) == len(inputs) else inputs), *others])

    def noise(self, shape: tuple[int, ...]) -> Any:
        """Noise for each step, which lasts for a few, since a plant would average white noise away."""
        noise = self.random.normal(0, self.explore, shape)
        for step in range(1, len(noise)):
            noise[step] = KEPT * noise[step - 1] + (1 - KEPT**2) ** 0.5 * noise[step]
        return noise

    def allowed(self, actions: Any) -> Any:
        return np.clip(actions if self.space.dtype.kind == "f" else np.rint(actions), *self.limits).astype(self.space.dtype)

    def write(self, observations: Any, actions: Any, values: Any) -> None:
        """Write an episode, which has one more observation than steps."""
        rows = np.hstack([observations[:-1], actions, values])
        step = str(self.episodes) + ",%.9g" * rows.shape[1] + "\n"
        last = str(self.episodes) + ",%.9g" * observations.shape[1] + "," * (rows.shape[1] - observations.shape[1]) + "\n"
        with open(os.environ["DPGPD_LOG"], "a", newline="") as file:
            file.write((step * len(rows) + last) % (*rows.ravel().tolist(), *observations[-1]))
        self.episodes += 1


def play(envs: list[Any], seeds: list[int | None], policy: Any, keys: list[str], log: Log | None) -> list[tuple[Any, Any, Any]]:
    """Run an episode in each environment, side by side. Return each one's observations, actions, and values of the keys."""
    horizon, space = problem_horizon(), envs[0].action_space
    first = [np.ravel(env.reset(seed=seed)[0]) for env, seed in zip(envs, seeds, strict=True)]
    observations = np.empty((horizon + 1, len(envs), len(first[0])))
    actions = np.empty((horizon, len(envs), int(np.prod(space.shape))))
    values: list[list[list[float]]] = [[] for _ in envs]
    noise = log.noise(actions.shape) if log else None
    observations[0], memory, live = first, policy.start(len(envs)), list(range(len(envs)))
    for t in range(horizon):
        chosen, memory = policy.step(observations[t, live], memory)
        if log and noise is not None:
            actions[t, live] = chosen = log.allowed(chosen + noise[t, live])
        going = []
        for i, action in zip(live, in_space(space, chosen), strict=True):
            observation, reward, *cost, terminated, truncated, info = envs[i].step(action)
            step = {"reward": reward, "loss": -reward, "terminated": terminated, **info}
            if cost:  # Safety-Gymnasium's sixth value
                step["cost"] = cost[0]
            observations[t + 1, i] = np.asarray(observation).ravel()
            values[i].append([float(step[key]) for key in keys])
            going.append(not terminated)
            if truncated and not terminated and t + 1 < horizon:
                sys.exit(f"the environment cut an episode off after {t + 1} of the problem's {horizon} steps")
        if not all(going):
            live, memory = list(itertools.compress(live, going)), memory[going]
        if not live:
            break
    return [(observations[: len(own) + 1, i], actions[: len(own), i], np.array(own)) for i, own in enumerate(values)]


def judge(env: Any, signals: dict[str, str], horizon: int | None = None, discount: float | None = None, copies: int = COPIES) -> None:
    """Print dpgpd's table, and write its log if it asks for one.

    signals maps each column to OVER:KEY, where KEY is in info, or is one of those that `play` adds.
    env may be a function that makes one. Then copies run side by side, and share each call of the policy.
    """
    if horizon not in (None, problem_horizon()):
        sys.exit(f"the problem has {problem_horizon()} steps in an episode, not {horizon}")
    horizon, episodes, seed = problem_horizon(), int(os.environ["DPGPD_EPISODES"]), int(os.environ["DPGPD_SEED"])
    discount = float(os.environ["DPGPD_DISCOUNT"]) if discount is None else discount
    sys.path.insert(0, os.environ["DPGPD_POLICY"])
    policy = importlib.import_module("policy")
    names = json.loads(Path(os.environ["DPGPD_POLICY"], "policy.json").read_bytes())
    envs = [env() for _ in range(max(1, min(copies, episodes)))] if callable(env) else [env]
    space = envs[0].action_space
    if space.shape is None or len(names["actions"]) != np.prod(space.shape):
        sys.exit(f"the policy's action has size {len(names['actions'])}, which does not fit the action space {space}")
    sources = [text.split(":", 1) for text in signals.values()]
    columns = {"reward": "reward", "terminated": "terminated"}
    columns |= {name: key for name, (_, key) in zip(signals, sources, strict=True) if (name, key) != ("objective", "reward")}
    keys = list(dict.fromkeys([*columns.values(), *(key for _, key in sources)]))
    random = np.random.default_rng([seed, 1])  # the seed alone would repeat the first environment's numbers
    # Gymnasium is seeded once, and its later resets go on from there.
    seeds: list[int | None] = [seed, *random.integers(2**31, size=len(envs) - 1).tolist()]
    log = Log(names, list(columns), space, random) if "DPGPD_LOG" in os.environ else None
    table = csv.writer(TABLE, lineterminator="\n")
    table.writerow(signals)
    for done in range(0, episodes, len(envs)):
        for observations, actions, values in play(envs[: episodes - done], seeds[: episodes - done], policy, keys, log):
            if log:
                log.write(observations, actions, values[:, [keys.index(key) for key in columns.values()]])
            table.writerow(total(values[:, keys.index(key)].tolist(), over, horizon, discount) for over, key in sources)
        seeds = [None] * len(envs)
    for each in envs:
        each.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--safety", action="store_true", help="make the environment with Safety-Gymnasium")
    parser.add_argument("--objective", default="sum:reward", metavar="OVER:KEY", help="sum:loss is minus the rewards")
    parser.add_argument("--constraint", action="append", default=[], metavar="NAME=OVER:KEY")
    parser.add_argument("--horizon", type=int, help="the problem's, which it is checked against")
    parser.add_argument("--discount", type=float, help="default: the problem's")
    parser.add_argument("--copies", type=int, default=COPIES, help="how many environments run side by side")
    args = parser.parse_args()
    columns = {"objective": args.objective} | dict(text.split("=", 1) for text in args.constraint)
    judge(lambda: make(args.env, args.safety), columns, args.horizon, args.discount, args.copies)
