"""Training, and what a run gives back."""

import _thread
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import dpgpd


def regulator(**policy):
    """x' = 0.9 x + u + w, whose best gain has a closed form."""
    p = dpgpd.Problem(discount=0.9)
    x, u = p.state("x", init=dpgpd.normal(0, 1)), p.action("u")
    p.next(x, p.param("keep", 0.9) * x + u + p.noise("w", dpgpd.normal(0, 0.1)))
    p.minimize(x**2 + u**2)
    p.constrain("effort", u**2, at_most=100)
    p.policy(**policy)
    return p, x, u


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return regulator()[0].train(out=tmp_path_factory.mktemp("runs") / "a b", seed=1, method="riccati", progress=False)


def test_a_run_has_the_closed_forms_policy_and_displays_its_verdict(run):
    value = 1.0
    for _ in range(200):
        gain = 0.9 * 0.9 * value / (1 + 0.9 * value)
        value = 1 + gain**2 + 0.9 * value * (0.9 - gain) ** 2
    action, memory = run.predict([2.0])
    assert action == pytest.approx([-2 * gain], rel=1e-3) and memory.shape == (0,)
    assert run.predict([[1], [2], [3]], None)[0].shape == (3, 1)
    assert run.status == "feasible" and run.objective.mean == pytest.approx(value * (1 + 0.9 * 0.01 / 0.1), rel=0.02)
    assert run.constraints["effort"].high < run.constraints["effort"].bound == 100 and run.json["seed"] == 1
    assert repr(run).startswith("problem: feasible.") and repr(dpgpd.Run(run.path)) == repr(run)
    assert pickle.loads(pickle.dumps(run)).predict([2.0])[0] == action
    with pytest.raises(dpgpd.InputError, match="an observation has 1 numbers, x"):
        run.predict([1, 2])


def test_a_review_finds_where_a_bias_breaks_the_budget(run):
    p = dpgpd.Problem(discount=1, horizon=3)
    x, u = p.state("x", init=0), p.action("u")
    p.next(x, x)
    p.minimize(u**2)
    p.constrain("push", u, over="average", at_most=p.param("most", 1))
    p.policy(base=2 * x)
    review = p.review()
    assert review.inputs["x"]["bias_high"] == pytest.approx(0.5, rel=0.05) and review.inputs["x"]["bias_low"] is None
    assert review.inputs["x"]["gives_way"]["bias_high"] == "push" and review.json["left_out"] == ["most"]
    assert p.review(set={"most": 3}).inputs["x"]["bias_high"] == pytest.approx(1.5, rel=0.05)
    assert "The tightest margin is" in repr(review) and run.review(episodes=64).params["keep"]["high"] > 0.9


def test_a_run_knows_its_inputs_and_survives_a_nan(run):
    rows = [[0.5], [40], [np.nan], [-np.inf]]
    assert [run.input_status(row).name for row in rows] == ["OK", "OUTSIDE", "NOT_A_NUMBER", "NOT_A_NUMBER"]
    assert run.input_status(rows).tolist() == [0, 1, 2, 2]
    assert (run.input_status(run.episodes(200, seed=3).inputs) == dpgpd.InputStatus.OK).all()
    actions = run.predict(rows)[0][:, 0]
    assert actions[1] == pytest.approx(80 * actions[0]) and actions[0] < 0 and actions[2:].tolist() == [0, 0]
    with pytest.raises(dpgpd.InputError, match="an observation has 1 numbers, x"):
        run.input_status([1, 2])


def test_episodes_follow_the_policy_and_add_up(run):
    episodes = run.episodes(5, seed=2)
    assert episodes["x"].shape == episodes["u"].shape == (5, 88) and len(episodes) == 5
    np.testing.assert_allclose(run.predict(episodes.inputs)[0][..., 0], episodes["u"], atol=1e-12)
    np.testing.assert_allclose((episodes["x"] ** 2 + episodes["u"] ** 2) @ 0.9 ** np.arange(88), episodes.objective)
    assert len(run.episodes(1)) == 1


def test_tables_come_as_arrays_and_frames(run):
    pytest.importorskip("pandas")
    assert run.history["iteration"].tolist() == run.history.frame()["iteration"].tolist() == list(range(1, run.json["iterations"] + 1))
    assert run.episodes(3).frame().groupby("episode")["state.x"].count().tolist() == [88] * 3


def test_a_run_is_judged_on_a_changed_plant_and_exported(run):
    assert run.evaluate(set={"keep": np.float64(1.2)}).objective.low > run.evaluate().objective.high
    assert run.evaluate(set={"bound.effort": 1e-3}, episodes=np.int64(1000)).status == "violated"
    assert "policy(" in run.export("policy.h").read_text() and run.report.exists()
    Path("mine.h").write_text("int mine;")
    with pytest.raises(dpgpd.InputError, match="force"):
        run.export("mine.h")


def test_memory_is_carried_and_starts_again():
    p, x, _ = regulator()
    total = p.policy_state("total", init=5)
    p.next(total, total + x)
    run = p.train(features="linear", max_steps=1e6, progress=False)
    _, memory = run.predict([[1.0], [2.0]])
    assert memory.tolist() == [[6], [7]]
    assert run.predict([[1.0], [2.0]], state=memory, episode_start=[True, False])[1].tolist() == [[6], [9]]


def test_a_policy_that_is_not_feasible_is_a_result_and_a_bad_setting_an_error(capsys):
    p, x, _ = regulator()
    p.constrain("still", x**2, at_most=0.01)
    assert p.train(method="riccati").status == "violated" and "training problem with riccati, in runs" in capsys.readouterr().err
    with pytest.raises(dpgpd.InputError, match="time_limit"):
        p.train(timelimit=3)
    with pytest.raises(dpgpd.InputError, match="nav-abs"):
        dpgpd.load("nav-ab")


def test_a_sweep_is_a_table_of_runs():
    sweep = regulator()[0].sweep(out="sweep", seeds=2, set={"keep": [0.5, 1]}, method="riccati", progress=False)
    assert sweep["param.keep"].tolist() == [0.5, 0.5, 1, 1] and set(sweep["status"]) == {"feasible"}
    assert sweep["objective"][0] < sweep["objective"][2] == sweep.run(2).objective.mean


def test_an_interrupt_keeps_the_best_policy_and_the_run_goes_on():
    def interrupt_once_saved():
        while not Path("run/policy.json").exists():
            time.sleep(0.01)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_saved, daemon=True).start()
    run = dpgpd.load("nav-abs").train(out="run", method="sampled", iterations=10**6, time_limit=30, checkpoint_every="20ms")
    assert run.status == "unfinished" and "has not finished" in repr(run)
    assert np.isfinite(run.predict(np.ones(4))[0]).all() and np.isfinite(run.evaluate(episodes=100).objective.mean)


def test_a_run_that_was_cut_short_resumes(run, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    os.remove(copy / "result.json")
    again = dpgpd.Run(copy)
    assert again.status == "unfinished" and again.resume(progress=False).objective == run.objective


def lag():
    p = dpgpd.Problem(discount=0.9)
    x, u = p.state("x", init=0), p.action("u", min=-1, max=1)
    k = p.param("k", [0.5, 1.0])
    p.next(x, k[0] * x + k[1] * u)
    p.minimize((x - 1) ** 2)
    pushes = np.random.default_rng(0).uniform(-1, 1, 400)
    level = np.zeros(400)
    for i in range(399):
        level[i + 1] = 0.8 * level[i] + 0.3 * pushes[i]
    return p, x, k, {"u": pushes, "level": 2 * level + np.random.default_rng(1).normal(0, 0.01, 400)}


def test_a_fit_takes_a_frame_with_lost_readings():
    pandas = pytest.importorskip("pandas")
    p, x, k, log = lag()
    frame = pandas.DataFrame(log).rename(columns={"u": "PWM, duty"})
    frame.loc[7, "level"] = np.nan
    fitted = p.fit(frame.iloc[3:], free=[k], measured={"level": 2 * x}, map={"u": "PWM, duty"}, progress=False)
    np.testing.assert_allclose(fitted.params["k"], [0.8, 0.3], atol=0.005)
    assert (fitted.stderr["k"] < 0.005).all() and "fitted to 397 rows" in repr(fitted)
    assert dpgpd.load(fitted.save("fitted.toml")).check()["constraints"][0]["name"] == "outside_log"
    with pytest.raises(dpgpd.InputError, match="holds a fit"):
        p.save("fitted.toml")


def test_a_frames_index_tells_of_gaps_and_experiments():
    pandas = pytest.importorskip("pandas")
    p, x, k, log = lag()
    frame = pandas.DataFrame(log).rename(columns={"level": "level [m]"})

    def fit(frame):
        return p.fit(frame, free=[k], measured={"level [m]": 2 * x}, progress=False).params["k"]

    timed = frame.set_index(pandas.date_range("2024", periods=400, freq="100ms"))
    for whole in timed, frame.assign(time=pandas.to_timedelta(range(400), "s")), pandas.concat({"b": frame[200:], "a": frame[:200]}):
        np.testing.assert_allclose(fit(whole), [0.8, 0.3], atol=0.005)
    for broken in timed.drop(timed.index[40:60]), timed[::-1], frame.drop(range(40, 60)), pandas.concat([frame, frame]):
        with pytest.raises(dpgpd.InputError, match="time|index"):
            fit(broken)


def test_a_fit_takes_columns_and_a_loaded_file():
    p, _, _, log = lag()
    loaded = dpgpd.load(p.save("lag.toml"))
    fitted = loaded.fit([log, log], free=["k[0]", "k[1]"], measured={"level": "2*x"}, validate=log, progress=False)
    assert fitted.json["validation"]["level"]["rms"] < 0.012 and sorted(os.listdir()) == ["lag.toml", "runs"]
    with pytest.raises(dpgpd.InputError, match="^log-1.csv"):
        loaded.fit({"u": log["u"]}, free="k", measured={"level": "x"})


def test_another_build_is_used_and_a_missing_one_is_named(tmp_path):
    other = tmp_path / "other"
    other.write_text("#!/bin/sh\necho 'dpgpd: this is the other build' >&2\nexit 1\n")
    other.chmod(0o755)
    dpgpd.use_command(other)
    try:
        with pytest.raises(dpgpd.Error, match="^this is the other build$"):
            regulator()[0].check()
    finally:
        dpgpd.use_command(None)
    with pytest.raises(dpgpd.InputError, match="no program at nowhere"):
        dpgpd.use_command("nowhere")


def test_importing_needs_only_numpy():
    code = "import sys, dpgpd; print({'pandas', 'casadi', 'mujoco', 'gymnasium', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
