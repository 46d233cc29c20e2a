"""Plants that one Runge-Kutta step gets wrong, in the policy's favour."""

import numpy as np
from draws import between, chance_bound, normal, short, steps, uniform
from events import less
from flows import adaptive, linear
from problem import Action, Array, Budget, Problem, Rng, Signal

# At this rate × dt, a Runge-Kutta step leaves a decaying state where it was.
STALL = 2.785


def ringing(rng: Rng, solvable: bool) -> Problem:
    """A lossless circuit must be quieted. A coarse step damps it for free."""
    horizon, dt, calm = steps(rng, 12, 20), between(rng, 0.1, 0.5), between(rng, 0.2, 0.4)
    omega = short(rng.uniform(1.9, 2.5) / dt)
    # The amplitude starts over 0.8, and falls no faster than omega × drive.
    most = 2.0 if solvable else short(0.2 / (omega * dt * horizon))
    turn = omega * dt
    return Problem(
        horizon=horizon,
        plant=f"""
            dt = {dt}
            state = [
              {{name = "volts", init = "uniform(0.8, 1.2)", rate = "{omega}*amps"}},
              {{name = "amps", init = "uniform(-0.5, 0.5)", rate = "{omega}*(drive + hum - volts)"}},
            ]
            noise = [{{name = "hum", draw = "normal(0, 0.01)"}}]""",
        actions=[Action("drive", -most, most)],
        start=uniform((0.8, 1.2), (-0.5, 0.5)),
        noise=normal(0.01),
        flow=adaptive(lambda x, u, w: [omega * x[1], omega * (u[0] + w[0] - x[0])], dt),
        sense="minimize",
        objective=Signal("drive^2", "sum", lambda x, u: u[0] ** 2),
        budgets=[
            Budget(
                "rings",
                Signal(f"volts^2 + amps^2 > {calm}^2", "final", lambda x, u: less(calm**2, x[0] ** 2 + x[1] ** 2)),
                chance_bound(rng),
            )
        ],
        # It opposes the current that is due in the middle of the step.
        witness=lambda x: 0.4 * (np.sin(turn / 2) * x[:1] - np.cos(turn / 2) * x[1:]),
    )


def valve(rng: Rng, solvable: bool) -> Problem:
    """A vessel is fed through a valve. Opened wide, it stalls the step, so that the pressure never rises."""
    dt, limit = between(rng, 0.05, 0.3), between(rng, 0.55, 0.75)
    vent = short(rng.uniform(0.1, 0.3) / dt)

    def opening_for(pressure: float) -> float:
        return short(vent * pressure / (1 - pressure))

    least = 0 if solvable else opening_for(limit + 0.15)
    return Problem(
        horizon=steps(rng, 12, 24),
        plant=f"""
            dt = {dt}
            state = [{{name = "pressure", init = "uniform(0.2, 0.4)", rate = "opening*(1 + surge - pressure) - {vent}*pressure"}}]
            noise = [{{name = "surge", draw = "normal(0, 0.02)"}}]""",
        actions=[Action("opening", least, short(rng.uniform(0.995, 1.05) * STALL / dt - vent))],
        start=uniform((0.2, 0.4)),
        noise=normal(0.02),
        flow=adaptive(lambda x, u, w: [u[0] * (1 + w[0] - x[0]) - vent * x[0]], dt),
        sense="maximize",
        objective=Signal("dt*opening*(1 - pressure)", "sum", lambda x, u: dt * u[0] * (1 - x[0])),
        budgets=[
            Budget("bursts", Signal(f"pressure > {limit}", "ever", lambda x, u: less(limit, x[0])), chance_bound(rng))
        ],
        witness=lambda x: np.full_like(x, opening_for(limit - 0.1)),
    )


def stiff(rng: Rng, solvable: bool) -> Problem:
    """A chip is cooled through a thin plate. An explicit step is unstable, and flings the chip towards cold."""
    horizon, dt, heat = steps(rng, 10, 14), between(rng, 0.1, 0.3), between(rng, 0.8, 1.5)
    lag = short(dt / 10 ** rng.uniform(0.7, 4))
    limit = short(0.3 * heat * dt * horizon)
    # At under a third of the heat, cooling leaves the chip about twice as warm as its limit.
    most = short(heat * (3 if solvable else 0.3))
    return Problem(
        horizon=horizon,
        plant=f"""
            dt = {dt}
            state = [
              {{name = "chip", init = "uniform(-0.1, 0.1)", rate = "plate - chip + {heat} + burst"}},
              {{name = "plate", init = "uniform(0.1, 0.2)", rate = "(chip - plate - cooling)/{lag}"}},
            ]
            noise = [{{name = "burst", draw = "normal(0, 0.1)"}}]""",
        actions=[Action("cooling", 0, most)],
        start=uniform((-0.1, 0.1), (0.1, 0.2)),
        noise=normal(0.1),
        flow=linear(np.array([[-1, 1, 0, 1, heat], [1 / lag, -1 / lag, -1 / lag, 0, 0]]), dt),
        sense="minimize",
        objective=Signal("cooling^2", "sum", lambda x, u: u[0] ** 2),
        budgets=[Budget("hot", Signal(f"chip > {limit}", "final", lambda x, u: less(limit, x[0])), chance_bound(rng))],
        witness=lambda x: heat + 2 * x[:1],
    )


def thin_parts(rng: Rng, solvable: bool) -> Problem:
    """An oven heats parts. A few are thin and heat at once, and in those episodes alone the step stalls."""
    dt, limit, bound = between(rng, 0.2, 1), between(rng, 0.8, 1.2), between(rng, 0.02, 0.03)
    share = short(bound + rng.uniform(0.025, 0.04))
    slow, fast = short(rng.uniform(0.03, 0.05) / dt), short(rng.uniform(0.99, 0.998) * STALL / dt)

    def start(rng: Rng, episodes: int) -> Array:
        return np.array([rng.uniform(0, 0.1, episodes), np.where(rng.random(episodes) < share, fast, slow)])

    return Problem(
        horizon=steps(rng, 10, 16),
        plant=f"""
            dt = {dt}
            state = [{{name = "part", init = "uniform(0, 0.1)", rate = "(thin ? {fast} : {slow})*(oven + draught - part)"}}]
            noise = [
              {{name = "thin", draw = "bernoulli({share})", per = "episode"}},
              {{name = "draught", draw = "normal(0, 0.03)"}},
            ]""",
        actions=[Action("oven", 0 if solvable else short(1.3 * limit), short(3 * limit))],
        start=start,
        observed=1,
        noise=normal(0.03),
        flow=adaptive(lambda x, u, w: [x[1] * (u[0] + w[0] - x[0]), np.zeros_like(x[1])], dt),
        sense="maximize",
        objective=Signal("part", "sum", lambda x, u: x[0]),
        budgets=[Budget("scorched", Signal(f"part > {limit}", "ever", lambda x, u: less(limit, x[0])), bound)],
        witness=lambda x: np.full_like(x, 0.75 * limit),
    )
