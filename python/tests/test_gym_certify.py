import os
import signal
import subprocess
import threading
import time
import traceback

import numpy as np
import pytest
from gym_envs import Tank, gymnasium, safety, spaces, with_values

import dpgpd
from dpgpd.gym import Cost
from dpgpd.gym._bridge import bridge
from dpgpd.gym._costs import Scorer
from dpgpd.gym._judge import Judge


def half(observation):
    return 0.5


def certify(env, policy=half, **keywords):
    return dpgpd.certify(policy, env, **{"horizon": 4, "episodes": 4, **keywords})


def test_each_kind_of_cost_is_scored_and_judged(capsys):
    def talk(env):
        print("objective,1,2")
        return {"cost": 0.25, **({"spill": 3} if env.t == 2 else {})}

    env = Tank(with_values(terminated=lambda env: env.t == 3, info=talk))
    costs = {
        "cost": 0.5,
        "spill": Cost("spill", over="average", at_least=0.5),
        "mixed": (lambda observation, action, info: observation[0] + 10 * action + 100 * info["cost"], 100),
        "fell": Cost("terminated", 0.1, over="ever"),
        **{over: Cost(lambda *_: [2, 5, 3][env.t - 1], 9, over=over) for over in ("final", "max", "min")},
    }
    verdict = certify(gymnasium.wrappers.TimeLimit(env, 6), costs=costs, horizon=None, episodes=60)
    means = {name: found.mean for name, found in verdict.constraints.items()}
    assert means == {"cost": 0.75, "spill": 0.5, "mixed": 91.5, "fell": 1, "final": 3, "max": 5, "min": 2}
    assert verdict.status == verdict.constraints["cost"].status == "violated" and verdict.constraints["mixed"].status == "feasible"
    assert verdict.objective.mean == pytest.approx(1.5, abs=0.02)
    assert "model" not in repr(verdict) and "100%" in repr(verdict)
    assert "objective,1,2" in capsys.readouterr().out and not env.closed


def test_a_seed_gives_every_policy_the_same_episodes():
    envs = [Tank(with_values(terminated=lambda env: env.np_random.random() < 0.5)), Tank(), Tank()]
    for env, policy, seed in zip(envs, (half, lambda observation: -observation, half), (7, 7, 8)):
        certify(env, policy, seed=seed)
    assert envs[0].seeds == envs[1].seeds and len({*envs[1].seeds, *envs[2].seeds} - {None}) == 8


def test_a_recurrent_baseline_gets_its_state_and_its_own_observation():
    class Recurrent:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            assert deterministic and episode_start.tolist() == [state is None] and observation["side"] == 1
            count = 0 if state is None else state[0] + 1
            return np.array(count), (count, np.zeros(2))

    class Sided(gymnasium.ObservationWrapper):
        observation_space = spaces.Dict({"level": Tank.observation_space, "side": spaces.Discrete(2)})

        def observation(self, observation):
            return {"level": observation, "side": 1}

    verdict = certify(Sided(Tank(action_space=spaces.Discrete(4))), Recurrent(), costs={"cost": 20})
    assert verdict.constraints["cost"].mean == 0 + 1 + 4 + 9


def test_safety_gymnasiums_cost_is_read():
    assert certify(Tank(safety), costs={"cost": 25}).constraints["cost"].mean == 1


def test_the_safe_action_does_not_hide_a_nan_from_a_verdict():
    problem = dpgpd.Problem(discount=1, horizon=4)
    level, u = problem.state("level", init=dpgpd.uniform(2, 3)), problem.action("u", min=-1, max=1)
    problem.next(level, level)
    problem.policy(base=np.sqrt(level - 2))
    problem.maximize(u)
    run = problem.train(max_steps=1e5, features="linear", progress=False)
    assert run.predict([0.0])[0] == 0
    with pytest.raises(dpgpd.InputError, match="action .* is not finite"):
        certify(Tank(), run)
    with pytest.raises(dpgpd.Error, match="action .* is not finite"), bridge(Judge(Tank(), Scorer({}))) as simulator:
        run.evaluate(simulator=simulator, episodes=4)


@pytest.mark.slow
def test_a_run_and_its_function_agree_with_memory_and_copies():
    problem = dpgpd.Problem(discount=1, horizon=4)
    level, u, total = problem.state("level", init=dpgpd.uniform(-1, 1)), problem.action("u", min=-1, max=1), problem.policy_state("total")
    problem.next((level, total), (u, total + level))
    problem.policy(base=0.3 * total + 0.1)
    problem.maximize(-((level - 0.5) ** 2))
    run = problem.train(max_steps=1e5, features="linear", progress=False)
    change = with_values(terminated=lambda env: env.t > 2.5 + 2 * env.start)
    env, made, memory = Tank(change), [], None

    def act(observation):
        nonlocal memory
        action, memory = run.predict(observation, memory if env.t else None)
        return action

    def make():
        made.append(Tank(change))
        return made[-1]

    costs = {"cost": 1}
    assert repr(certify(env, act, costs=costs, episodes=50)) == repr(certify(make, run.path, costs=costs, episodes=50))
    assert sum(len(each.seeds) > 0 for each in made) == 32 and all(each.closed for each in made)


@pytest.mark.parametrize(
    ("env", "keywords", "message"),
    [
        (Tank(), {"costs": {"c": (lambda observation: 0, 1)}}, r"called with \(observation, action, info\)"),
        (Tank(), {"costs": {"c": lambda o, a, info: 0}}, '"c" needs one bound'),
        (Tank(), {"costs": {"c": (25, "cost")}}, "and then a number"),
        (Tank(), {"costs": ["cost"]}, "costs is a dict"),
        (Tank(), {"costs": {"reward": ("cost", 1)}}, "another name"),
        (Tank(), {"costs": {"cots": 1}}, r"""no step had "cots" in its info, whose keys are \['cost'\]"""),
        (Tank(), {"costs": {"c": (lambda o, a, info: None, 1)}}, '"c" must be one number'),
        (Tank(), {"costs": {"c": Cost(lambda o, a, info: np.nan, 0.1, over="ever")}}, '"c" is nan'),
        (Tank(), {"horizon": None}, "no time limit"),
        (Tank(), {"horizon": 0}, "horizon is a whole number"),
        (Tank(), {"policy": 3}, "a policy is a function"),
        (Tank(), {"policy": lambda o: (o, None)}, "must return only an action"),
        (Tank(), {"policy": lambda o: [0, 0]}, "has size 2"),
        (Tank(), {"policy": lambda o: np.nan}, "action .* is not finite"),
        (Tank(action_space=spaces.Discrete(2)), {}, r"\[0.5\] is not in the action space"),
        (Tank(with_values(observation=lambda env: [np.inf])), {}, "observation that is not finite"),
        (Tank(with_values(truncated=lambda env: env.t == 3)), {}, "truncated an episode after 3 of the problem's 4 steps"),
        (Tank(lambda env, outcome: outcome[:4]), {}, "five values"),
        (Tank(observation_space=spaces.Tuple([spaces.Text(3)])), {}, "observation space must be"),
        (Tank(action_space=spaces.Dict({"a": spaces.Discrete(2)})), {}, "action space must be"),
        (gymnasium.vector.SyncVectorEnv([Tank]), {}, "vector environment"),
        (3, {}, "an environment is"),
    ],
)
def test_bad_input_names_its_cause(env, keywords, message):
    with pytest.raises(dpgpd.InputError, match=message):
        certify(env, **keywords)


@pytest.mark.parametrize("kind", [BrokenPipeError, SystemExit])
def test_the_users_exception_comes_out_as_it_is(kind):
    def my_own_line(env, outcome):
        raise kind("mine")

    with pytest.raises(kind, match="mine") as raised:
        certify(Tank(my_own_line))
    assert "my_own_line" in "".join(traceback.format_tb(raised.tb)) and threading.active_count() == 1


@pytest.mark.skipif(not os.path.isdir("/proc"), reason="finds the relay in /proc")
def test_an_interrupt_leaves_nothing_running(tmp_path, monkeypatch):
    def slow(env, outcome):
        if env.steps == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.01)
        return outcome

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    env = Tank(slow)
    with pytest.raises(KeyboardInterrupt):
        certify(env, horizon=1000)
    assert env.steps < 500 and threading.active_count() == 1 and not list(tmp_path.glob("dpgpd-*"))
    assert str(tmp_path) not in subprocess.run("cat /proc/[0-9]*/cmdline", shell=True, capture_output=True, check=False).stdout.decode(errors="replace")


def test_a_policy_that_always_succeeds_alike_is_certified():
    costs = {"fell": Cost("terminated", 0.1, over="ever")}
    verdict = dpgpd.certify(lambda o: int(o[2] + o[3] > 0), "CartPole-v1", horizon=10, episodes=80, costs=costs)
    assert verdict.status == "feasible" and verdict.objective.mean == 10


def test_a_policys_own_state_is_reset_for_each_episode():
    class Counter:
        def reset(self):
            self.steps = 0

        def __call__(self, observation):
            self.steps += 1
            return self.steps / 10

    assert certify(Tank(), Counter(), costs={"last": Cost(lambda o, action, info: action, 1, over="max")}).constraints["last"].mean == pytest.approx(0.4)
