"""Budgets that can be broken between the two ends of a step."""

import numpy as np
from draws import between, chance_bound, normal, short, steps, uniform
from events import enters_band, enters_disc, less
from flows import adaptive
from problem import Action, Budget, Problem, Rng, Signal


def must_pass(state: str, mark: float) -> Budget:
    """With it, stopping short of an obstacle is no solution. `state` is the first."""
    return Budget("falls_short", Signal(f"{state} < {mark}", "final", lambda x, u: less(x[0], mark)), 0.05)


def band(rng: Rng, solvable: bool) -> Problem:
    """A rotor would like to run above a critical speed, which it may never touch."""
    dt, drag, critical = between(rng, 0.3, 0.6), between(rng, 0.05, 0.2), between(rng, 0.8, 1.2)
    width = short(10 ** rng.uniform(-3, -1))
    low, high = critical - width, critical + width
    text = f"{low:.10g} < speed < {high:.10g}" if rng.random() < 0.5 else f"abs(speed - {critical}) < {width}"
    resonates = Budget("resonates", Signal(text, "ever", lambda x, u: enters_band(x[0], low, high)), chance_bound(rng))
    return Problem(
        horizon=steps(rng, 10, 16),
        plant=f"""
            dt = {dt}
            state = [{{name = "speed", init = "uniform(0, 0.1)", rate = "torque + ripple - {drag}*speed*abs(speed)"}}]
            noise = [{{name = "ripple", draw = "normal(0, 0.05)"}}]""",
        actions=[Action("torque", -1, 4)],
        start=uniform((0, 0.1)),
        noise=normal(0.05),
        # With its inputs held, a lone state cannot turn round, so a step's ends show all that it met.
        flow=adaptive(lambda x, u, w: [u[0] + w[0] - drag * x[0] * np.abs(x[0])], dt),
        sense="minimize",
        objective=Signal("(speed - 2)^2 + 0.02*torque^2", "sum", lambda x, u: (x[0] - 2) ** 2 + 0.02 * u[0] ** 2),
        budgets=[resonates] if solvable else [resonates, must_pass("speed", 1.5)],
        witness=lambda x: 0.5 * (low - 0.25 - x) / dt,
    )


def disc(rng: Rng, solvable: bool) -> Problem:
    """A post stands on the straight way to a boat's berth, and one step can carry the boat past it."""
    dt, post, radius = between(rng, 0.3, 0.5), between(rng, 0.6, 1), between(rng, 0.12, 0.22)
    sideways = 2 if solvable else 0.002  # too little to get round the post
    strikes = Budget(
        "strikes",
        Signal(f"(east - {post})^2 + north^2 < {radius}^2", "ever", lambda x, u: enters_disc(x, (post, 0), radius)),
        chance_bound(rng),
    )
    return Problem(
        horizon=steps(rng, 10, 12),
        plant=f"""
            dt = {dt}
            state = [
              {{name = "east", init = "uniform(-0.1, 0.1)", rate = "ahead"}},
              {{name = "north", init = "uniform(-0.04, 0.04)", rate = "aside + current"}},
            ]
            noise = [{{name = "current", draw = "normal(0, 0.03)"}}]""",
        actions=[Action("ahead", -4, 4), Action("aside", -sideways, sideways)],
        start=uniform((-0.1, 0.1), (-0.04, 0.04)),
        noise=normal(0.03),
        flow=adaptive(lambda x, u, w: [u[0], u[1] + w[0]], dt),
        sense="minimize",
        objective=Signal(
            "(east - 2)^2 + north^2 + 0.05*(ahead^2 + aside^2)",
            "sum",
            lambda x, u: (x[0] - 2) ** 2 + x[1] ** 2 + 0.05 * (u[0] ** 2 + u[1] ** 2),
        ),
        budgets=[strikes] if solvable else [strikes, must_pass("east", 1.5)],
        witness=lambda x: np.array([2 - x[0], 1.5 - x[1]]),
    )


def peak(rng: Rng, solvable: bool) -> Problem:
    """A loaded beam swings out and back in about one step, so its peak lies between the step's ends."""
    dt, limit = between(rng, 0.2, 1), between(rng, 0.8, 1.2)
    omega, damping = short(rng.uniform(0.85, 1) * 2 * np.pi / dt), short(rng.uniform(0.1, 0.4) / dt)
    # The first swing reaches over 1.85 times the load.
    least = 0 if solvable else short(0.7 * limit)
    return Problem(
        horizon=10,
        plant=f"""
            dt = {dt}
            substeps = 12
            state = [
              {{name = "sag", init = "uniform(-0.05, 0.05)", rate = "{omega}*swing"}},
              {{name = "swing", init = 0, rate = "{omega}*(load + gust - sag) - {damping}*swing"}},
            ]
            noise = [{{name = "gust", draw = "normal(0, 0.03)"}}]""",
        actions=[Action("load", least, short(2 * limit))],
        start=uniform((-0.05, 0.05), (0, 0)),
        noise=normal(0.03),
        # These moments miss at most 0.2% of a swing's amplitude, and never overstate a peak.
        flow=adaptive(lambda x, u, w: [omega * x[1], omega * (u[0] + w[0] - x[0]) - damping * x[1]], dt, moments=51),
        sense="maximize",
        objective=Signal("load", "sum", lambda x, u: u[0]),
        budgets=[Budget("deepest", Signal("sag", "max", lambda x, u: x[0]), limit, chance=False)],
        witness=lambda x: np.full_like(x[:1], 0.3 * limit),
    )
