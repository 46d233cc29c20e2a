"""Has the command itself compute a traced function."""

import numpy as np

import dpgpd


def flat(result):
    return np.hstack([np.ravel(part) for part in (result if isinstance(result, tuple) else (result,))])


def engine_values(function, points, backend=False):
    """function(x) for each row x of points, as a row of numbers. With backend, by the compiled kernels and not the host."""
    points = np.asarray(points, dtype=float)
    p = dpgpd.Problem(discount=1, horizon=len(points) + 1)
    p.action("u")
    table = p.param("points", np.vstack([points, points[-1], points[-1]]))
    x = p.state("x", points.shape[1], init=points[0])
    p.next(x, table[p.t + 1])
    result = flat(function(x))
    y = p.state("y", len(result), init=0)
    p.next(y, result)
    p.minimize(0)
    p.policy(base=0)
    if not backend:
        return p.episodes(2)["y"][0].reshape(len(points) + 1, -1)[1:]
    for step in range(len(points)):
        p.constrain(f"y{step}", np.where(p.t == step + 1, y, 0), at_most=0)
    return np.reshape([estimate.mean for estimate in p.evaluate().constraints.values()], (len(points), -1))
