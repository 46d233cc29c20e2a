"""The plant and the peer of casadi_nmpc.py: a stirred reactor, with the figures of do-mpc's CSTR example, and an NMPC for it."""

from typing import Any

import casadi as ca
import numpy as np

DT, STEPS = 0.005, 50  # hours
START = [0.8, 0.5, 134.14, 130]  # the concentrations of A and B, and the temperatures of the reactor and its jacket
LOW, HIGH, FIRST = [5, -8500], [100, 0], [5, 0]  # of the feed and the cooling
SAFE_LOW, SAFE_HIGH = np.array([0.1, 0, 50, 50]), np.array([2, 2, 140, 140])

x, u, last, kinetics = ca.SX.sym("x", 4), ca.SX.sym("u", 2), ca.SX.sym("last", 2), ca.SX.sym("kinetics", 2)
a, b, inside, jacket = ca.vertsplit(x)
kelvin = inside + 273.15
to_b = kinetics[1] * 1.287e12 * ca.exp(-9758.3 / kelvin) * a
from_b = 1.287e12 * ca.exp(-9758.3 / kelvin) * b
waste = 9.043e9 * ca.exp(-kinetics[0] * 8560 / kelvin) * a**2
exchange = 4032 * 0.215 * (jacket - inside)
heating = (11 * from_b + 41.85 * waste - 4.2 * to_b + exchange / 10.01) / (0.9342 * 3.01)
change = ca.vertcat(u[0] * (5.1 - a) - to_b - waste, to_b - from_b - u[0] * b, heating + u[0] * (130 - inside), (u[1] - exchange) / 10)

rates = ca.Function("rates", [x, u, kinetics], [change])
cost = ca.Function("cost", [x, u, last], [(b - 0.6) ** 2 + 0.1 * ((u[0] - last[0]) / 100) ** 2 + 1e-3 * ((u[1] - last[1]) / 2000) ** 2])
flow = ca.integrator("flow", "rk", {"x": x, "p": ca.vertcat(u, kinetics), "ode": change}, 0, DT, {"number_of_finite_elements": 4, "simplify": True})


def nmpc(ahead: int = 20) -> Any:
    """Multiple shooting with IPOPT, as a function of the state, the last action and the true kinetics."""
    plan = ca.Opti()
    states, shares = plan.variable(4, ahead + 1), plan.variable(2, ahead)
    now, before, known = plan.parameter(4), plan.parameter(2), plan.parameter(2)
    actions = ca.horzcat(before, ca.repmat(ca.DM(LOW), 1, ahead) + ca.diag(ca.DM(HIGH) - ca.DM(LOW)) @ shares)
    plan.subject_to([states[:, 0] == now, plan.bounded(0, ca.vec(shares), 1)])
    for k in range(ahead):
        plan.subject_to(states[:, k + 1] == flow(x0=states[:, k], p=ca.vertcat(actions[:, k + 1], known))["xf"])
        plan.subject_to(plan.bounded(SAFE_LOW + 1e-3, states[:, k + 1], SAFE_HIGH - 1e-3))
    plan.minimize(sum(cost(states[:, k], actions[:, k + 1], actions[:, k]) for k in range(ahead)) + (states[1, ahead] - 0.6) ** 2)
    plan.solver("ipopt", {"expand": True, "print_time": False, "error_on_fail": True}, {"print_level": 0, "sb": "yes", "mu_strategy": "adaptive"})
    solve = plan.to_function("nmpc", [now, before, known, states, shares], [actions[:, 1], states, shares])
    guess = [ca.repmat(START, 1, ahead + 1), ca.DM.zeros(2, ahead)]

    def act(state: Any, action: Any, true: Any) -> Any:
        first, *guess[:] = solve(state, action, true, *guess)  # each plan starts from the last
        return first.full().ravel()

    return act


def batch(act: Any, true: Any) -> tuple[float, bool]:
    """The cost of one batch under act(state, last action), and whether it stayed safe at each step."""
    state, last_action, total, safe = np.array(START), np.array(FIRST), 0.0, True
    for _ in range(STEPS):
        action = act(state, last_action)
        total += float(cost(state, action, last_action))
        state, last_action = flow(x0=state, p=[*action, *true])["xf"].full().ravel(), action
        safe &= bool(np.all((state >= SAFE_LOW) & (state <= SAFE_HIGH)))
    return total, safe
