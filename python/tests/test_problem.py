"""What a Problem writes, and how the command's errors come back."""

import copy
import sys
from pathlib import Path

import numpy as np
import pytest

import dpgpd


def swing(x, u):
    angle, spin = x
    pull = 9.81 * np.sin(angle)
    return np.array([spin, u - pull - 0.1 * pull * spin])


def pendulum():
    p = dpgpd.Problem(discount=1, horizon=20, dt=0.05)
    x = p.state("x", 2, init=dpgpd.uniform(-1, 1))
    u = p.action("u", min=-2, max=2)
    p.rate(x, swing(x, u) + p.noise("gust", dpgpd.normal(0, 0.1)))
    p.minimize(np.sum(x**2), over="average")
    p.constrain("fast", abs(x[1]) > 4, over="ever", at_most=0.01)
    p.policy(base=-x[1])
    return p, x, u


def line_number():
    return sys._getframe(1).f_lineno


def test_a_saved_file_reads_like_the_function_and_means_the_same():
    p, _, _ = pendulum()
    text = p.save("plant.toml").read_text()
    assert 'rate = "[x[1] + gust, u - pull - 0.1*pull*x[1] + gust]"' in text
    assert f'pull = "9.81*sin(x[0])"  # test_problem.py:{swing.__code__.co_firstlineno + 2}' in text
    assert dpgpd.load("plant.toml").evaluate(episodes=500).objective == p.evaluate(episodes=500).objective


def test_a_large_matrix_stays_whole():
    p = dpgpd.Problem(discount=0.9)
    x = p.state("x", 5, init=0)
    p.next(x, p.param("A", np.eye(5)) @ x)
    assert '= "A @ x"' in p.text()


def test_saving_replaces_only_what_python_wrote():
    p, _, _ = pendulum()
    Path("mine.toml").write_text("discount = 0.9  # an hour's work\n")
    with pytest.raises(dpgpd.InputError, match="force=True"):
        p.save("mine.toml")
    assert "hour's work" in Path("mine.toml").read_text()
    p.save("mine.toml", force=True)
    p.minimize(1)
    assert "minimize = 1" in p.save("mine.toml").read_text()


def test_the_engines_errors_name_the_users_line_and_names():
    p, x, u = pendulum()
    p.constrain("late", u, over="final", at_most=1)
    with pytest.raises(dpgpd.InputError, match=rf'^test_problem.py:{line_number() - 1}: constraint "late", value: a final value'):
        p.check()
    p, x, u = pendulum()
    friction = np.interp(x[1], [1, 0], [0, 1])
    p.minimize(friction * friction)
    with pytest.raises(dpgpd.InputError, match=rf'^test_problem.py:{line_number() - 2}: let "friction"'):
        p.train()
    assert not Path("runs").exists()
    p, x, u = pendulum()
    p.state("y", init=0)
    with pytest.raises(dpgpd.InputError, match=rf'^test_problem.py:{line_number() - 1}: state "y".*next, or rate'):
        p.check()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p, x, u: p.rate(x, [1, 2, 3]), "the rate of x needs 2 values, and got 3"),
        (lambda p, x, u: p.rate(x, None), "the rate of x needs 2 values, and got None"),
        (lambda p, x, u: p.rate(x, swing), "call the function"),
        (lambda p, x, u: p.next(u, 1), r"variable that this problem's state\(\) returned"),
        (lambda p, x, u: p.next(2 * x, 1), r"variable that this problem's state\(\) returned"),
        (lambda p, x, u: p.action("x"), 'the name "x" is taken'),
        (lambda p, x, u: p.state(2, init=0), "the first argument is a name"),
        (lambda p, x, u: p.action("v", -1), "whole number"),
        (lambda p, x, u: (p.state("t", init=0), p.t), "hides the number of the step"),
        (lambda p, x, u: (p.next(p.state("y", 2, init=0)[0], 1), p.text()), r"y\[1\] has no next"),
        (lambda p, x, u: p.constrain("fast", u, at_most=1), "replace=True"),
        (lambda p, x, u: p.rate(x, [u]), "needs 2 values, and got 1"),
        (lambda p, x, u: p.state("θ", init=0), "ASCII"),
        (lambda p, x, u: (p.minimize(pendulum()[2] ** 2), p.text()), "u belongs to another Problem"),
        (lambda p, x, u: p.rate(pendulum()[1], 0), "this problem's state"),
        (lambda p, x, u: (p.minimize(x[0] + dpgpd.normal()), p.check()), "declare a"),
    ],
)
def test_a_mistake_is_refused_at_its_line(mistake, message):
    with pytest.raises(dpgpd.InputError, match=r"^test_problem.py:\d+: .*" + message):
        mistake(*pendulum())


def test_draws_are_independent_and_one_that_is_read_twice_is_refused():
    p = dpgpd.Problem(discount=1, horizon=1)
    p.action("u")
    starts = {
        "same": dpgpd.uniform(0, 1),
        "shifted": np.array([5, 7]) + 2 * dpgpd.normal(0, 1),
        "each": dpgpd.uniform([0, 10], [1, 20]),
        "sized": dpgpd.poisson(3, size=2),
    }
    for name, init in starts.items():
        p.next(p.state(name, 2, init=init), 0)
    p.minimize(0)
    p.policy(base=0)
    drawn = np.hstack([states[:, 0] for states in p.episodes(4000).states.values()])
    np.testing.assert_allclose(drawn.mean(axis=0), [0.5, 0.5, 5, 7, 0.5, 15, 3, 3], rtol=0.04)
    np.testing.assert_allclose(np.corrcoef(drawn.T), np.eye(8), atol=0.07)
    angle = dpgpd.uniform(0, 6)
    p.state("point", init=[np.cos(angle), np.sin(angle)])
    with pytest.raises(dpgpd.TraceError, match="one draw is read twice"):
        p.text()


def test_every_kind_of_entry_means_what_it_does_in_a_file():
    Path("demand.csv").write_text("hour;kW\n0;1,5\n1;2,5\n2;4,5\n")
    p = dpgpd.Problem(discount=1, horizon=3, runs_on=False, name='the "shop"')
    gain, demand = p.param("gain", 2.0), p.data("demand", "demand.csv", column="kW", decimal=",")
    stock, order = p.state("stock", init=1), p.action("order", min=0, max=9, integer=True)
    flow = p.algebraic("flow", guess=1)
    p.zero(flow, flow**3 - 8 * stock**3)
    p.next(stock, stock + order - p.let("sold", gain * demand[p.t]))
    seen = p.observe(stock + 10, p.t)
    total = p.policy_state("total")
    p.next(total, total + order)
    p.policy(base=seen[1] + total + 4, features="affine")
    p.maximize(flow, worst=0.5)
    p.constrain("both", [stock, order], over="max", at_most=[100, 50])
    p.solver(seed=3, hidden=[8, 8])
    episode = p.episodes(2)
    assert episode["order"][0].tolist() == [4, 9, 9] and episode["stock"][0].tolist() == [1, 2, 6]
    np.testing.assert_allclose(episode.objective[0], 18)
    assert episode.inputs[0].tolist() == [[11, 0], [12, 1], [16, 2]] and list(episode.constraints) == ["both[0]", "both[1]"]
    assert p.episodes(2, set={"gain": np.False_})["stock"][0].tolist() == [1, 5, 14] and p.check()["problem"] == 'the "shop"'


def test_a_problem_can_be_changed_after_it_was_solved():
    def fills(x, u):
        rate = np.zeros(2)
        rate[0], rate[1] = x[1], u
        return rate

    p, x, u = pendulum()
    before = p.evaluate(episodes=100)
    p.rate(x, fills(x, u))
    p.constrain("fast", abs(x[1]), over="max", at_most=7, replace=True)
    after = p.evaluate(episodes=100)
    assert after.objective != before.objective and [(name, c.bound) for name, c in after.constraints.items()] == [("fast", 7)]


def test_inputs_are_named_by_their_formulas_or_their_places():
    p, x, _ = pendulum()
    pull = np.sin(x[0])
    p.minimize(pull * pull)
    p.policy(observe=[pull, x[1], x[1], pull * np.cos(pull)], base=0)
    assert 'observe = ["sin(x[0])", "x[1]", "x[1]", "input_3"]' in p.text()
    episodes = p.episodes(2)
    angle, spin = np.moveaxis(episodes["x"], -1, 0)
    np.testing.assert_allclose(episodes.inputs, np.stack([np.sin(angle), spin, spin, np.sin(angle) * np.cos(np.sin(angle))], -1))


def test_what_would_be_lost_or_ignored_is_refused():
    Path("d").mkdir()
    Path("d/p.toml").write_text('[data]\nload = { file = "load.csv" }\n[fit]\n')
    for attempt, message in (
        (lambda: dpgpd.load("d/p.toml").save("moved.toml"), "relative paths"),
        (lambda: dpgpd.load("d/p.toml").fit({}, free="k"), "table of its own"),
        (lambda: dpgpd.load("nav-abs").save("nav.toml"), "built-in"),
    ):
        with pytest.raises(dpgpd.InputError, match=message):
            attempt()
    for key in "horizon", "discount":
        with pytest.raises(AttributeError):
            setattr(pendulum()[0], key, 0.5)


def test_a_copy_takes_the_originals_variables_and_leaves_it_alone():
    p, x, _ = pendulum()
    before, q = p.text(), copy.deepcopy(p)
    q.constrain("far", x[0], at_most=3)
    assert p.text() == before and [c["name"] for c in q.check()["constraints"]] == ["fast", "far"]


def test_a_value_is_taken_as_it_is_at_the_call():
    p = dpgpd.Problem(discount=0.9)
    x, start = p.state("x", 2, init=0), np.ones(2)
    p.state("y", init=start)
    after = 2 * x
    p.next(x, after)
    start[0], after[0] = 7, 7
    assert "7" not in p.text()


def test_generated_lets_hide_no_name():
    p = dpgpd.Problem(discount=1, horizon=2)
    x = p.state("x", init=2)
    p.action("u")
    t = x + 1
    p.next(x, 2)
    x = x * t * t + p.t
    p.minimize(x * x, over="max")
    p.policy(base=0)
    assert p.evaluate().objective.mean == 20**2


@pytest.mark.slow
def test_a_deep_graph_of_many_operations_is_written_and_solved():
    def chain(x):
        for k in range(12_500):
            x = np.sin(x) * 0.9 + 0.1 * x + k / 12_500
        return x

    p = dpgpd.Problem(discount=1, horizon=1)
    x = p.state("x", init=0.3)
    p.action("u")
    p.next(x, chain(x))
    p.minimize(x, over="final")
    p.policy(base=0)
    assert p.evaluate(episodes=2).objective.mean == pytest.approx(chain(0.3), rel=1e-12)


def test_a_delay_is_drawn_and_the_draws_explain_each_episode():
    p = dpgpd.Problem(discount=1, horizon=4)
    lag, gain = p.noise("lag", dpgpd.choice(3), per="episode"), p.noise("gain", dpgpd.uniform(0, 1), 2, per="episode")
    x, u = p.state("x", init=dpgpd.normal()), p.action("u", delay=lag)
    p.next(x, x + np.sum(gain) * u)
    p.minimize(x, over="final")
    p.policy(base=1)
    episodes = p.episodes(20)
    np.testing.assert_allclose(episodes.objective, episodes.draws["x"] + episodes["gain"].sum(axis=1) * (4 - episodes["lag"]))
    assert list(episodes.states) == ["x"] and episodes.arrived["u"].tolist() == (np.arange(4) >= episodes["lag"][:, None]).tolist()
    pinned = p.episodes(20, set={"lag": 2, "gain": dpgpd.uniform(1, 2)})
    assert set(pinned["lag"]) == {2} and np.allclose(pinned["gain"], episodes["gain"] + 1) and (pinned.draws["x"] == episodes.draws["x"]).all()
    with pytest.raises(dpgpd.InputError, match="as a string"):
        p.episodes(1, set={"gain": dpgpd.uniform(0, x)})
