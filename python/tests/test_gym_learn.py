import signal
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
from gym_envs import Tank, gymnasium, safety, spaces, with_values

import dpgpd
from dpgpd.gym import Cost, _black_box, _costs, _episodes, _spaces

QUICK = {"horizon": 5, "max_steps": 2e6, "hidden": [8], "progress": False, "seed": 0}


def black_box(env, costs=None, terminates=None):
    scorer = _costs.Scorer(_costs.costs_of(costs))
    episodes = _black_box.probe(env, scorer, 5, 4000, 0)
    box = _black_box.BlackBox(env, scorer, 5, episodes, terminates)
    with box.source() as source:
        return box, episodes, Path(source.path).read_text()


def test_the_model_has_endings_and_chances_only_where_they_belong():
    costs = {
        "cost": 1,
        "hinge": (lambda *_: 0.0, 1),
        "flag": (lambda *_: np.False_, 1),
        "seen": (lambda o, a, info: float(o[0] > 0), 1),
        "told": Cost(lambda *_: 0.0, 1, binary=True),
    }
    text = black_box(Tank(), costs)[2]
    assert 'reward = "f[1]", cost = "f[2]", hinge = "f[3]", flag = "chance_4", seen = "chance_5", told = "chance_6" }' in text and "alive" not in text
    assert 'cost = "chance_2"' in black_box(Tank(safety), {"cost": 1})[2]
    for text in (
        black_box(Tank(with_values(terminated=lambda env: env.t == 2)))[2],
        black_box(Tank(), terminates=True)[2],
        black_box(Tank(), {"terminated": 0.1})[2],
    ):
        assert 'next = "alive*(1 - chance_2)"' in text and 'maximize = "alive*f[1]"' in text and 'observe = ["o"]' in text


def test_a_guess_that_proves_wrong_is_warned_of_once():
    box, (episode, *_), _ = black_box(Tank(safety), {"cost": 1})
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        box.watch(episode)
        assert not said
        episode.values[:] = 2
        box.watch(episode)
        box.watch(episode)
    assert [str(each.message).split()[-1] for each in said] == ["terminates=True", "binary=False)"]


@pytest.mark.parametrize(
    ("space", "stated"),
    [
        (spaces.Discrete(3, start=-1), "values = [-1, 0, 1]"),
        (spaces.MultiBinary(2), "size = 2\nvalues = [0, 1]"),
        (spaces.MultiDiscrete([2, 4]), "min = [0, 0]\nmax = [1, 3]\ninteger = true"),
        (spaces.Box(0, 3, (2, 2)), "size = 4\nmin = 0\nmax = 3\n"),
    ],
)
def test_the_action_is_the_spaces(space, stated):
    _, episodes, text = black_box(Tank(action_space=space))
    taken = np.vstack([episode.actions for episode in episodes])
    assert stated in text and np.array_equal([taken.min(axis=0), taken.max(axis=0)], _spaces.limits(space))


@pytest.mark.parametrize(("deviation", "share"), [(0, 0), (0.1, 0.04)])
def test_a_small_noise_explores_a_discrete_action(deviation, share):
    policy = _episodes.exploring(lambda *_: (np.zeros((4000, 1)), np.empty((4000, 0))), spaces.Discrete(2), deviation, np.random.default_rng(0))
    assert policy([], None, None)[0].mean() == pytest.approx(share, rel=0.3)


def test_observations_are_flattened_in_the_spaces_order():
    space = spaces.Dict({"a": spaces.Box(0, 9, (2, 2)), "b": spaces.Tuple([spaces.Discrete(9), spaces.MultiBinary(2)])})
    assert _spaces.flatten(space, {"b": (5, [0, 1]), "a": [[1, 2], [3, 4]]}).tolist() == [1, 2, 3, 4, 5, 0, 1]
    assert _spaces.flatten(space, {"b": ([5] * 3, np.ones((3, 2))), "a": np.ones((3, 2, 2))}).shape == (3, _spaces.size(space)) == (3, 7)


@pytest.mark.parametrize(
    ("env", "keywords", "message"),
    [
        (Tank(action_space=spaces.Box(0, np.inf, (1,))), {}, "needs finite ones"),
        (Tank(observation_space=spaces.Box(0, 1, (84, 84))), {}, "7056 numbers"),
        (Tank(), {"steps": 4}, "must allow one episode"),
        (Tank(), {"costs": {"u": ("cost", 1)}}, '"u" is taken'),
        (Tank(), {"costs": {"c": Cost("cost", 1, over="max")}}, 'is over "max"'),
        (Tank(), {"costs": {"cots": 1}}, 'no step had "cots"'),
    ],
)
def test_what_cannot_be_learned_is_refused_before_a_run_is_made(env, keywords, message):
    with pytest.raises(dpgpd.InputError, match=message):
        dpgpd.learn(env, horizon=5, **keywords)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_a_budget_is_learned_across_an_interrupt():
    def interrupt(env, outcome):
        if env.steps == 55:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return outcome

    env, keywords = Tank(interrupt), {"steps": 60, "costs": {"cost": 1.25}, "simulator_episodes": 100, **QUICK}
    run = dpgpd.learn(env, **keywords)
    assert run.status == "unfinished" and threading.active_count() == 1 and env.action_space.contains(run.predict([0.0])[0])
    with pytest.raises(dpgpd.InputError, match="that the run began with"):
        dpgpd.learn(env, resume=run, **keywords | {"costs": {"cost": 2}})
    assert run.resume(progress=False) is run and run.status == "feasible"
    assert 2.2 < run.objective.mean < 2.55  # the best is 0.5 in each of 5 steps
    assert repr(dpgpd.learn(env, resume=run, **keywords)) == repr(run) and not env.closed


@pytest.mark.slow
def test_a_discrete_choice_is_learned_after_a_failure():
    def stop_at_the_top(env, outcome):
        observation, reward, _, _, info = outcome
        if env.fails and env.steps > 60:
            raise ZeroDivisionError
        return observation, reward, observation[0] == 2, False, info

    env = Tank(stop_at_the_top, action_space=spaces.Discrete(3), fails=True)
    keywords = {"steps": 80, "costs": {"fell": Cost("terminated", 0.1, over="ever")}, "simulator_episodes": 200, **QUICK}
    with pytest.raises(ZeroDivisionError):
        dpgpd.learn(env, out="run", **keywords)
    env.fails = False
    run = dpgpd.learn(env, resume="run", **keywords)
    assert run.status == "feasible" and run.objective.mean == pytest.approx(5, abs=0.02) and "0% (0% to" in repr(run)
    action, _ = run.predict(np.array([0.0]))
    assert type(action) is int and action == 1 and run.predict(np.zeros((3, 1)))[0].tolist() == [1, 1, 1]


@pytest.mark.slow
def test_the_probes_steps_are_logged_and_not_spent_twice():
    env = Tank()
    run = dpgpd.learn(env, steps=40, simulator_episodes=2, **QUICK)
    assert run.json["simulator_steps"] == 40 and env.steps == 40 + 2 * 5


@pytest.mark.slow
def test_the_pendulum_is_swung_up():
    run = dpgpd.learn(lambda: gymnasium.make("Pendulum-v1"), steps=2000, simulator_episodes=100, max_steps=1e8, progress=False)
    assert run.json["simulator_steps"] <= 2000 and run.objective.mean > -300  # hanging scores -1200
