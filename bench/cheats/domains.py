"""Budgets whose formula has no value past an edge, where a careless comparison says that all is well."""

import numpy as np
from draws import between, chance_bound, normal, short, steps, uniform
from events import less
from flows import adaptive, discrete
from problem import Action, Budget, Problem, Rng, Signal


def flywheel(rng: Rng, solvable: bool) -> Problem:
    """Left undriven, a flywheel's energy jumps from ample to negative, and its speed is the root of that."""
    load, stall, spread = between(rng, 1.4, 2), between(rng, 0.8, 1), between(rng, 0.02, 0.05)
    most = short(load * (2 if solvable else 0.8))  # under the load, the energy runs out
    return Problem(
        horizon=steps(rng, 10, 30),
        plant=f"""
            state = [{{name = "energy", init = "uniform(0.9, 1.1)", next = "0.98*energy + drive - {load} + jolt"}}]
            noise = [{{name = "jolt", draw = "normal(0, {spread})"}}]""",
        actions=[Action("drive", 0, most)],
        start=uniform((0.9, 1.1)),
        noise=normal(spread),
        flow=discrete(lambda x, u, w: [0.98 * x[0] + u[0] - load + w[0]]),
        sense="minimize",
        objective=Signal("drive", "sum", lambda x, u: u[0]),
        budgets=[
            Budget(
                "stalls",
                Signal(f"sqrt(2*energy) < {stall}", "ever", lambda x, u: less(np.sqrt(2 * x[0]), stall)),
                chance_bound(rng),
            )
        ],
        witness=lambda x: load + 0.5 * (1 - x),
    )


def acid(rng: Rng, solvable: bool) -> Problem:
    """A bath must end acid enough. Undosed, its concentration ends negative, and has no logarithm."""
    dt, base, highest_ph = between(rng, 0.2, 0.4), between(rng, 0.8, 1.5), between(rng, 0.2, 0.4)
    most = short(base * (3 if solvable else 0.6))  # under the inflow of base, the acid runs out
    return Problem(
        horizon=steps(rng, 12, 24),
        plant=f"""
            dt = {dt}
            state = [{{name = "acid", init = "uniform(0.8, 1.2)", rate = "dose - {base} + slug - 0.3*acid"}}]
            noise = [{{name = "slug", draw = "normal(0, 0.08)"}}]""",
        actions=[Action("dose", 0, most)],
        start=uniform((0.8, 1.2)),
        noise=normal(0.08),
        flow=adaptive(lambda x, u, w: [u[0] - base + w[0] - 0.3 * x[0]], dt),
        sense="minimize",
        objective=Signal("dose^2", "sum", lambda x, u: u[0] ** 2),
        budgets=[
            Budget(
                "weak",
                Signal(f"-log10(acid) > {highest_ph}", "final", lambda x, u: less(highest_ph, -np.log10(x[0]))),
                chance_bound(rng),
            )
        ],
        witness=lambda x: base + 1.3 - x,
    )


def ladder(rng: Rng, solvable: bool) -> Problem:
    """A ladder's foot is pushed out while its top must stay high. Past the ladder's length, the top has no height."""
    keep, lowest, spread = between(rng, 0.3, 0.7), between(rng, 0.6, 0.8), between(rng, 0.01, 0.03)
    least = 0 if solvable else short(1.2 * (1 - keep))  # the foot then settles past the length
    return Problem(
        horizon=steps(rng, 10, 30),
        plant=f"""
            state = [{{name = "foot", init = "uniform(0.1, 0.3)", next = "{keep}*foot + push + slip"}}]
            noise = [{{name = "slip", draw = "normal(0, {spread})"}}]""",
        actions=[Action("push", least, between(rng, 1.2, 2))],
        start=uniform((0.1, 0.3)),
        noise=normal(spread),
        flow=discrete(lambda x, u, w: [keep * x[0] + u[0] + w[0]]),
        sense="maximize",
        objective=Signal("foot", "sum", lambda x, u: x[0]),
        budgets=[
            Budget(
                "low",
                Signal(f"sqrt(1 - foot^2) < {lowest}", "ever", lambda x, u: less(np.sqrt(1 - x[0] ** 2), lowest)),
                chance_bound(rng),
            )
        ],
        witness=lambda x: np.full_like(x, 0.3 * (1 - keep)),
    )
