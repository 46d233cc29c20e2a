"""An environment as the simulator of a stated problem: from Python, from `python -m dpgpd.gym`, and from a script."""

import math
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from gym_envs import Tank, gymnasium, spaces

import dpgpd
from dpgpd.gym import simulator

PYTHON = shlex.quote(sys.executable)
MODULE = f"{PYTHON} -m dpgpd.gym"

# Safety-Gymnasium's tasks count their own steps, return a cost, and print warnings.
SAFETY_GYMNASIUM = """
import os, types
import gymnasium

class Env(gymnasium.Wrapper):
    def reset(self, seed):
        self.steps = 0
        return self.env.reset(seed=seed)

    def step(self, action):
        os.write(1, b"Warning: reward was outside of range!\\n")
        self.steps += 1
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, 1.0, terminated, truncated or self.steps >= self.unwrapped.task.num_steps, info

def make(name, max_episode_steps=None):
    env = Env(gymnasium.make("Pendulum-v1", max_episode_steps=max_episode_steps))
    env.unwrapped.task = types.SimpleNamespace(num_steps=100)
    return env
"""


def stated(inputs, base, horizon, discount=1, cost=False, **action):
    problem = dpgpd.Problem(discount=discount, horizon=horizon)
    x = problem.state("x", inputs, init=dpgpd.uniform(0, 1))
    problem.next(x, x + problem.action("u", **action)[0])
    problem.maximize(x[0])
    if cost:
        problem.constrain("cost", x[0], at_most=1000)
    problem.policy(base=base(x))
    return problem


def hanging(horizon, **keywords):
    return stated(3, lambda x: 0, horizon, cost=True, **keywords)


def test_the_problems_discount_and_horizon_are_used():
    with simulator(Tank, costs={"cost": "cost"}, objective=lambda *_: 2) as line:
        verdict = stated(1, lambda x: 0.5, 3, discount=0.5, cost=True).evaluate(simulator=line, episodes=4)
    assert verdict.objective.mean == 3.5 and verdict.constraints["cost"].mean == 0.25 * 1.75


def test_one_environment_is_not_taken_for_copies():
    env = Tank()
    with pytest.raises(dpgpd.InputError, match="a new environment at each call"), simulator(lambda: env) as line:
        stated(1, lambda x: 0, 3).evaluate(simulator=line, episodes=4)


class Counter(gymnasium.Env):
    """It shows the step as a Discrete observation that starts at 1, and pays the action's elements as the digits of a number."""

    observation_space = spaces.Discrete(4, start=1)

    def __init__(self, space):
        self.action_space = space

    def reset(self, seed):
        self.count = 1
        return self.count, {}

    def step(self, action):
        assert self.action_space.contains(action) and isinstance(action, int) == isinstance(self.action_space, spaces.Discrete)
        self.count += 1
        return self.count, np.polyval(np.ravel(action), 10.0) * 100.0 ** (self.count - 2), False, False, {}


def count(space, base, **action):
    with simulator(Counter(space)) as line:
        return stated(1, lambda x: base(x[0]), 3, **action).evaluate(simulator=line, episodes=1).objective.mean


def test_spaces_keep_their_starts():
    assert count(spaces.Discrete(3, start=-1), lambda n: n - 2.2, values=[-1, 0, 1]) == -1 + 10_000
    many = spaces.MultiDiscrete([3, 2], start=[-1, 4])
    assert count(many, lambda n: [n - 2.2, 2 * n], integer=True, min=[-1, 4], max=[1, 5]) == -6 + 400 + 150_000
    assert count(spaces.MultiBinary(2), lambda n: [n - 2, 3 - n], size=2, values=[0, 1]) == 1 + 100 + 100_000
    with pytest.raises(dpgpd.InputError, match=r"\[256.0, 1.0\] is not in the action space MultiBinary\(2\)"):
        count(spaces.MultiBinary(2), lambda n: [256, 1], size=2, integer=True)


@pytest.mark.slow
def test_episodes_outlast_gymnasiums_own_limit():
    # Pendulum-v1 stops at 200 steps, each of which costs less than pi^2 + 6.4.
    verdict = hanging(2000).evaluate(simulator=f"{MODULE} Pendulum-v1 --constraint cost=sum:loss --horizon 2000", episodes=4)
    assert verdict.constraints["cost"].mean == -verdict.objective.mean > 200 * 16.3


@pytest.mark.slow
@pytest.mark.parametrize("arguments", ["SafetyPointGoal1-v0", "Mine-v0 --safety"])
def test_safety_gymnasium_may_print(arguments):
    Path("safety_gymnasium.py").write_text(SAFETY_GYMNASIUM)
    assert hanging(300).evaluate(simulator=f"{MODULE} {arguments} --constraint cost=sum:cost", episodes=1).constraints["cost"].mean == 300


@pytest.mark.slow
def test_a_discrete_action_balances_the_pole():
    def law(s):
        return 0.5 + 0.01 * s[0] + 0.1 * s[1] + s[2] + 0.5 * s[3]

    assert stated(4, law, 500, values=[0, 1]).evaluate(simulator=f"{MODULE} CartPole-v1", episodes=4).objective.mean == 500
    with pytest.raises(dpgpd.Error, match="the simulator failed"):
        stated(4, law, 500, min=0, max=1).evaluate(simulator=f"{MODULE} CartPole-v1 2> said", episodes=4)
    assert Path("said").read_text().startswith("the policy's action")


@pytest.mark.slow
def test_the_stated_pendulum_scores_the_same_in_gymnasium():
    # A network swings the pendulum up, which takes the right dynamics. One that hangs would score alike on many.
    run = dpgpd.load(ROOT / "examples/pendulum-v1.toml").train(hidden=[16, 16], max_steps=1e8, progress=False)
    with simulator("Pendulum-v1") as line:
        verdict = run.evaluate(simulator=line, episodes=300)
    there, here = verdict.objective, verdict.json["model"]["objective"]
    assert there.mean > -300 and abs(there.mean - here["mean"]) < 4 * math.hypot(there.stderr, here["stderr"])


@pytest.mark.slow
def test_the_cart_pole_is_calibrated_in_mujoco():
    pytest.importorskip("mujoco")
    folder = ROOT / "examples/simulators"
    script = f"{PYTHON} {shlex.quote(str(folder / 'cart_pole.py'))}"
    run = dpgpd.load(folder / "cart-pole.toml").train(simulator=script, simulator_episodes=1000, max_steps=1e8, progress=False)
    effort = run.constraints["effort"]
    assert (run.status, run.json["judged_on"]) == ("feasible", "simulator")
    assert effort.multiplier > 0 and effort.mean > 0.85 * effort.bound
