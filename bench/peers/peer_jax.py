"""The benchmark rollouts in JAX: jit around lax.scan, on JAX's default device.

Prints one line of JSON for the fastest variant, and each variant's to standard error.
Compiling is not timed; drawing the noise is. For one core, run it under taskset.
"""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")

import jax
import jax.numpy as jnp
import numpy as np
import timing
from jax import Array, lax, random

# A matrix with a row per element and a column per lane, or a list of its rows.
Rows = Any


class Variant(NamedTuple):
    layout: str  # "list" lets XLA fuse a small policy into the step; "matrix" makes it one product
    generator: str  # a jax.random.key impl; "classic" is threefry2x32 without partitioning
    chunk: int  # lanes rolled out at a time, to stay in cache; 0 for all
    unroll: int


@dataclass(frozen=True)
class Problem:
    horizon: int
    discount: float
    gains: Any  # the last column is the offset, if there are more columns than states
    noises: int
    start: Callable[[Array, int, Any], Array]
    step: Callable[[Rows, Rows, Array], tuple[Rows, list[Array]]]
    variants: list[Variant]  # the best of --sweep on a CPU


def nav_start(key: Array, lanes: int, dtype: Any) -> Array:
    low, high = np.array([[40, 40, -0.1, -0.1], [50, 50, 0.1, 0.1]], dtype)[:, :, None]
    return low + (high - low) * random.uniform(key, (4, lanes), dtype)


def nav_step(s: Rows, a: Rows, w: Array) -> tuple[Rows, list[Array]]:
    dt = 0.05
    x, y, vx, vy = s
    ax, ay = a
    reward = -(abs(x) + abs(y)) - 0.001 * (abs(vx) + abs(vy)) - 0.01 * (abs(ax) + abs(ay))
    speed = 0.1 - 0.001 * (x * x + y * y) - (vx * vx + vy * vy) - 0.01 * (ax * ax + ay * ay)
    moved = [x + dt * vx + dt * dt / 2 * ax, y + dt * vy + dt * dt / 2 * ay, vx + dt * ax, vy + dt * ay]
    return [element + 0.05 * w[i] for i, element in enumerate(moved)], [reward, speed]


def pendulum_start(key: Array, lanes: int, dtype: Any) -> Array:
    return random.uniform(key, (2, lanes), dtype) - 0.5


def pendulum_step(s: Rows, a: Rows, w: Array) -> tuple[Rows, list[Array]]:
    dt = 0.05
    angle, spin = s
    torque = jnp.clip(a[0], -8, 8)
    new_spin = spin + dt * (9.81 * jnp.sin(angle) - 0.1 * spin + torque) + 0.02 * w[0]
    return [angle + dt * new_spin, new_spin], [2 * (1 - jnp.cos(angle)), torque * torque, spin * spin]


def burgers(points: int, dt: float, variants: list[Variant]) -> Problem:
    dx = 1 / (points - 1)

    def start(key: Array, lanes: int, dtype: Any) -> Array:
        wave = np.sin(np.pi * np.linspace(0, 1, points)).astype(dtype)[:, None]
        return wave + 0.001 * random.normal(key, (points, lanes), dtype)

    def flow(left: Array, middle: Array, right: Array) -> Array:
        return 0.1 * dt / dx**2 * (left - 2 * middle + right) - dt / (2 * dx) * (right * right - left * left)

    def step(u: Rows, a: Rows, w: Array) -> tuple[Rows, list[Array]]:
        if isinstance(u, list):
            flows = [0, *map(flow, u, u[1:], u[2:]), 0]
            moved = [u[i] + flows[i] + dt / dx * a[i] + 0.01 * w[i] for i in range(points)]
            return moved, [sum(-x * x - 0.0005 * f * f for x, f in zip(u, a)), sum(-abs(f) for f in a)]
        inner = jnp.pad(flow(u[:-2], u[1:-1], u[2:]), [(1, 1), (0, 0)])
        return u + inner + dt / dx * a + 0.01 * w, [-(u * u + 0.0005 * a * a).sum(0), -abs(a).sum(0)]

    return Problem(100, 0.9, timing.burgers_gains(points), points, start, step, variants)


SMALL = [Variant("list", "classic", chunk, 1) for chunk in [0, 1024, 4096]]
PROBLEMS = {
    "nav-abs": Problem(400, 0.99, timing.NAV_GAINS, 4, nav_start, nav_step, SMALL),
    "pendulum": Problem(200, 0.97, np.array([[-15, -4, 0]]), 1, pendulum_start, pendulum_step, SMALL),
    "burgers": burgers(10, 0.01, [Variant("matrix", "threefry2x32", 1024, 1), Variant("list", "classic", 1024, 1)]),
    "burgers100": burgers(100, 4e-4, [Variant("matrix", "threefry2x32", chunk, 1) for chunk in [256, 512, 1024]]),
}


def act(gains: Array, s: Rows) -> Rows:
    states = len(s)
    if isinstance(s, list):
        return [sum(k * x for k, x in zip(row, [*s, 1])) for row in gains]
    action = jnp.matmul(gains[:, :states], s, precision="highest")
    return action + gains[:, states:] if gains.shape[1] > states else action


def episodes(problem: Problem, variant: Variant, lanes: int, gains: Array, key: Array) -> list[Array]:
    dtype = gains.dtype
    arrange: Any = list if variant.layout == "list" else jnp.asarray

    def advance(carry: tuple[Rows, list[Array]], inputs: tuple[Array, Array]) -> tuple[tuple[Rows, list[Array]], None]:
        (s, sums), (step_key, weight) = carry, inputs
        s, signals = problem.step(s, act(gains, s), random.normal(step_key, (problem.noises, lanes), dtype))
        return (arrange(s), [total + weight * signal for total, signal in zip(sums, signals)]), None

    keys = random.split(key, 1 + problem.horizon)
    s = arrange(problem.start(keys[0], lanes, dtype))
    _, signals = jax.eval_shape(problem.step, s, act(gains, s), jnp.zeros((problem.noises, lanes), dtype))
    sums = [jnp.zeros(lanes, dtype) for _ in signals]
    weights = (problem.discount ** np.arange(problem.horizon)).astype(dtype)
    (_, totals), _ = lax.scan(advance, (s, sums), (keys[1:], weights), unroll=variant.unroll)
    return list(totals)


def compile_rollout(problem: Problem, variant: Variant, batch: int, dtype: str) -> timing.Rollout:
    def rollout(gains: Array, key: Array) -> list[Array]:
        if variant.chunk == 0 or batch % variant.chunk:
            return episodes(problem, variant, batch, gains, key)
        return list(lax.map(partial(episodes, problem, variant, variant.chunk, gains), random.split(key, batch // variant.chunk)))

    classic = variant.generator == "classic"
    jax.config.update("jax_threefry_partitionable", not classic)
    inputs = jnp.asarray(problem.gains, dtype), random.key(0, impl="threefry2x32" if classic else variant.generator)
    compiled = jax.jit(rollout).lower(*inputs).compile()
    return lambda: jax.block_until_ready(compiled(*inputs))


def variants(problem: Problem, sweep: bool) -> Iterator[Variant]:
    layouts = ["matrix", "list"] if problem.noises <= 10 else ["matrix"]
    generators = ["threefry2x32", "classic", "rbg"]
    if jax.default_backend() != "cpu":
        return itertools.starmap(Variant, itertools.product(layouts, generators, [0], [8]))
    if sweep:
        return itertools.starmap(Variant, itertools.product(layouts, generators, [0, 128, 1024, 8192], [1, 4]))
    return iter(problem.variants)


def main() -> None:
    parser = timing.arguments(__doc__, PROBLEMS)
    parser.add_argument("--sweep", action="store_true", help="try every variant, which takes minutes")
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", args.dtype == "float64")
    problem = PROBLEMS[args.problem]
    rows = (
        timing.measure(",".join(map(str, v)), compile_rollout(problem, v, args.batch, args.dtype), args.batch * problem.horizon)
        for v in variants(problem, args.sweep)
    )
    timing.print_fastest(f"JAX {jax.__version__}", jax.devices()[0].device_kind, args, rows)


if __name__ == "__main__":
    main()
