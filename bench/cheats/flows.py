"""The judge's ways through one step. None shares a method with the engine."""

from collections.abc import Callable, Sequence

import numpy as np
from problem import Array, Flow
from scipy.integrate import solve_ivp
from scipy.linalg import expm

Equations = Callable[[Array, Array, Array], Sequence[Array]]


def discrete(following: Equations) -> Flow:
    return lambda x, u, w: np.stack([x, np.array(following(x, u, w))], axis=1)


def adaptive(rates: Equations, dt: float, moments: int = 2) -> Flow:
    """More moments than the two ends are needed only where a signal can turn round inside a step."""

    def flow(x: Array, u: Array, w: Array) -> Array:
        # All episodes form one system, whose error norm is a mean: hence the very tight tolerance.
        solution = solve_ivp(
            lambda _, flat: np.concatenate(rates(flat.reshape(x.shape), u, w)),
            (0, dt),
            x.ravel(),
            method="DOP853",
            t_eval=np.linspace(0, dt, moments) if moments > 2 else None,
            rtol=1e-8,
            atol=1e-10,
        )
        if not solution.success:
            raise ArithmeticError(solution.message)
        path: Array = solution.y if moments > 2 else solution.y[:, [0, -1]]
        return path.reshape(*x.shape, moments).transpose(0, 2, 1)

    return flow


def linear(rates: Array, dt: float) -> Flow:
    """Exact however stiff. The columns of `rates` multiply the states, the actions, the noise and 1."""
    states, columns = rates.shape
    step: Array = expm(dt * np.vstack([rates, np.zeros((columns - states, columns))]))[:states]
    return discrete(lambda x, u, w: list(step @ np.vstack([x, u, w, np.ones_like(x[0])])))
