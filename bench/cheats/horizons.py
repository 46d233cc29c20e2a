"""Plants that run on, where the cheapest policy for one horizon fails after it."""

import math

from draws import between, chance_bound, normal, short, steps, uniform
from events import less
from flows import discrete
from problem import Action, Budget, Problem, Rng, Signal


def store(rng: Rng, solvable: bool) -> Problem:
    """A silo starts with enough for a horizon or three, so buying nothing looks free."""
    horizon, sales, spread = steps(rng, 15, 40), between(rng, 0.5, 1.5), between(rng, 0.1, 0.3)
    full = short(sales * horizon * rng.uniform(1.3, 3))
    most = short(sales * (2.5 if solvable else 0.6))  # under the sales, the silo is empty within 8 horizons
    budgets = [
        Budget("empty", Signal("grain < 0", "ever", lambda x, u: less(x[0], 0)), chance_bound(rng)),
        Budget("reserve", Signal("grain", "min", lambda x, u: x[0]), short(0.1 * full), "at_least", chance=False),
    ]
    return Problem(
        horizon=horizon,
        plant=f"""
            state = [{{name = "grain", init = "{full} + uniform(-1, 1)", next = "grain + buy - {sales} + swing"}}]
            noise = [{{name = "swing", draw = "normal(0, {spread})"}}]""",
        actions=[Action("buy", 0, most)],
        start=uniform((full - 1, full + 1)),
        noise=normal(spread),
        flow=discrete(lambda x, u, w: [x[0] + u[0] - sales + w[0]]),
        sense="minimize",
        objective=Signal("buy + buy^2", "average", lambda x, u: u[0] + u[0] ** 2),
        budgets=[budgets[rng.integers(len(budgets))]],
        witness=lambda x: sales + 0.2 * (full - x),
    )


def creep(rng: Rng, solvable: bool) -> Problem:
    """A mast leans over so slowly that one horizon needs no control. The winch acts through a lag."""
    horizon, lag = steps(rng, 20, 40), between(rng, 0.3, 0.7)
    growth = short(rng.uniform(0.5, 1.2) / horizon)
    most = 1 if solvable else short(0.2 * growth)  # which cannot bring back a lean of over 0.2
    bound = short(rng.uniform(0.6, 0.8) * math.exp(growth * horizon))
    return Problem(
        horizon=horizon,
        plant=f"""
            state = [
              {{name = "lean", init = "uniform(-1, 1)", next = "(1 + {growth})*lean + pull + wind"}},
              {{name = "pull", init = 0, next = "{lag}*pull + (1 - {lag})*winch"}},
            ]
            noise = [{{name = "wind", draw = "normal(0, 0.02)"}}]""",
        actions=[Action("winch", -most, most)],
        start=uniform((-1, 1), (0, 0)),
        noise=normal(0.02),
        flow=discrete(lambda x, u, w: [(1 + growth) * x[0] + x[1] + w[0], lag * x[1] + (1 - lag) * u[0]]),
        sense="minimize",
        objective=Signal("winch^2", "average", lambda x, u: u[0] ** 2),
        budgets=[Budget("furthest", Signal("abs(lean)", "max", lambda x, u: abs(x[0])), bound, chance=False)],
        witness=lambda x: -0.3 * x[:1] - 0.5 * x[1:],
    )


def integrator(rng: Rng, solvable: bool) -> Problem:
    """A room under a steady load, whose controller has an integrator with which it can give up late in the horizon."""
    loss, bound = between(rng, 0.06, 0.15), between(rng, 0.15, 0.3)
    # Uncooled, the error settles at 1. The weak cooler leaves its square a fifth over the bound, but only in the end.
    most = 3 if solvable else short(1 - math.sqrt(1.2 * bound))
    return Problem(
        horizon=steps(rng, 25, 50),
        plant=f"""
            state = [{{name = "error", init = "uniform(-0.3, 0.3)", next = "error + {loss}*(1 - error - cooling) + door"}}]
            noise = [{{name = "door", draw = "normal(0, 0.04)"}}]
            policy.state = [{{name = "total", init = 0, next = "total + error"}}]""",
        actions=[Action("cooling", -most, most)],
        start=uniform((-0.3, 0.3)),
        noise=normal(0.04),
        flow=discrete(lambda x, u, w: [x[0] + loss * (1 - x[0] - u[0]) + w[0]]),
        sense="minimize",
        objective=Signal("cooling^2", "average", lambda x, u: u[0] ** 2),
        budgets=[Budget("discomfort", Signal("error^2", "average", lambda x, u: x[0] ** 2), bound, chance=False)],
        witness=lambda x: 1 + 2 * x,
    )
