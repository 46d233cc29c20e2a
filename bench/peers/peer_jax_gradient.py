"""The gradient of Pendulum-v1's return in a network's weights, in JAX, on its default device.

It has the weights and the starting states of dpgpd bench, so the gradients are the same. Prints one line of
JSON for the fastest variant, and each variant's to standard error. For one core, run it under taskset.
"""

import itertools
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")

import jax
import jax.numpy as jnp
import numpy as np
import timing
from jax import Array, lax

HORIZON = 200
INPUTS = 4  # the cosine, the sine, the spin and 1


class Variant(NamedTuple):
    lanes_axis: int  # of a layer's units
    chunk: int  # lanes differentiated at a time, to stay in cache; 0 for all
    unroll: int
    keep: str  # of each step for the way back: "all", the "products" alone, or "nothing"


KEEP: dict[str, Callable[[Any], Any]] = {
    "all": lambda step: step,
    "products": partial(jax.checkpoint, prevent_cse=False, policy=jax.checkpoint_policies.dots_saveable),
    "nothing": partial(jax.checkpoint, prevent_cse=False),
}
# The best of --sweep. No XLA flag made them faster, nor did spelling the thin products out.
BEST_ON_A_CPU = [Variant(1, chunk, 1, "nothing") for chunk in [256, 512]]


def make_weights(hidden: list[int]) -> list[Any]:
    """The outputs' matrix over all the units, then each hidden layer's, with its bias in the last column."""
    shapes = [(1, INPUTS + sum(hidden)), *((rows, columns + 1) for rows, columns in zip(hidden, [INPUTS, *hidden]))]
    ends: Any = np.cumsum([rows * columns for rows, columns in shapes])
    flat = np.split(np.sin(1 + np.arange(ends[-1], dtype=float) ** 2), ends[:-1])
    return [part.reshape(shape) / np.sqrt(shape[1]) for part, shape in zip(flat, shapes)]


def starts(batch: int) -> Any:
    """Each lane's angle and spin, from the first block of dpgpd's Philox stream for benchmarks."""
    low = 0xFFFFFFFF
    counter: list[Any] = [np.arange(batch, dtype=np.uint64), *(np.full(batch, word, np.uint64) for word in [0, 0, 6 << 2])]
    a, b, c, d = counter
    for round_ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ round_ * 0x9E3779B9 & low, second & low, first >> 32 ^ d ^ round_ * 0xBB67AE85 & low, first & low
    uniforms = ((np.stack([a, b]) >> 9) + 0.5) * 2.0**-23
    return (2 * uniforms - 1) * np.array([[np.pi], [1]])


def plain_ramp(z: Array) -> Array:
    slope = jnp.clip(z, 0, 1)
    return slope * (z - slope / 2)


# With its slope spelled out, the way back keeps one array for a layer, not several.
ramp = jax.custom_jvp(plain_ramp)
ramp.defjvps(lambda tangent, _, z: tangent * jnp.clip(z, 0, 1))


def act(weights: list[Array], observed: list[Array], lanes_axis: int) -> Array:
    def times(matrix: Array, units: Array) -> Array:
        return jnp.matmul(matrix, units, precision="highest") if lanes_axis else jnp.matmul(units, matrix.T, precision="highest")

    last, first = weights[0], INPUTS
    torque = sum(last[0, i] * x for i, x in enumerate(observed)) + last[0, INPUTS - 1]
    units = jnp.stack([*observed, jnp.ones_like(torque)], 1 - lanes_axis)
    for layer in weights[1:]:
        units = ramp(times(layer[:, :-1], units) + jnp.expand_dims(layer[:, -1], lanes_axis))
        torque += times(last[:, first : first + len(layer)], units).ravel()
        first += len(layer)
    return torque


def returns(variant: Variant, weights: list[Array], start: Array) -> tuple[Array, Array]:
    def step(carry: tuple[Array, Array, Array], _: None) -> tuple[tuple[Array, Array, Array], None]:
        angle, spin, total = carry
        torque = jnp.clip(act(weights, [jnp.cos(angle), jnp.sin(angle), spin], variant.lanes_axis), -2, 2)
        wrapped = angle - 2 * np.pi * jnp.floor((angle + np.pi) / (2 * np.pi))
        new_spin = jnp.clip(spin + 0.05 * (15 * jnp.sin(angle) + 3 * torque), -8, 8)
        return (angle + 0.05 * new_spin, new_spin, total - (wrapped**2 + 0.1 * spin**2 + 0.001 * torque**2)), None

    (_, _, totals), _ = lax.scan(KEEP[variant.keep](step), (start[0], start[1], jnp.zeros_like(start[0])), length=HORIZON, unroll=variant.unroll)
    return totals.sum(), totals


def compile_gradient(variant: Variant, hidden: list[int], batch: int, dtype: str) -> Callable[[], Any]:
    """The function returns the gradient's sum over the episodes, and each one's return."""
    differentiate = jax.grad(partial(returns, variant), has_aux=True)

    def gradient(weights: list[Array], start: Array) -> Any:
        if not 0 < variant.chunk < batch or batch % variant.chunk:
            return differentiate(weights, start)
        parts, totals = lax.map(partial(differentiate, weights), start.reshape(2, -1, variant.chunk).swapaxes(0, 1))
        return [part.sum(0) for part in parts], totals

    inputs = [jnp.asarray(matrix, dtype) for matrix in make_weights(hidden)], jnp.asarray(starts(batch), dtype)
    compiled = jax.jit(gradient).lower(*inputs).compile()
    return lambda: jax.block_until_ready(compiled(*inputs))


def variants(batch: int, sweep: bool) -> list[Variant]:
    if jax.default_backend() != "cpu":
        return [*itertools.starmap(Variant, itertools.product([0, 1], [0], [1], ["all", "nothing"])), Variant(1, 0, 8, "nothing")]
    if sweep:
        chunks = [0, *(chunk for chunk in [32, 128, 512] if chunk < batch)]
        return list(itertools.starmap(Variant, itertools.product([0, 1], chunks, [1, 4], KEEP)))
    return BEST_ON_A_CPU


def summary(variant: Variant, hidden: list[int], batch: int) -> dict[str, float]:
    """The mean gradient in float64, as dpgpd bench sums it up."""
    jax.config.update("jax_enable_x64", True)
    parts, _ = compile_gradient(variant._replace(chunk=batch // 2), hidden, batch, "float64")()
    gradient, weights = (np.concatenate([np.ravel(part) for part in matrices]) for matrices in [parts, make_weights(hidden)])
    return {"norm": float(np.linalg.norm(gradient)) / batch, "along_weights": float(gradient @ weights) / batch}


def main() -> None:
    parser = timing.arguments(__doc__, ["pendulum-v1"])
    parser.add_argument("--hidden", default="32,32", help="the widths of the hidden layers")
    parser.add_argument("--sweep", action="store_true", help="try every variant, which takes minutes")
    parser.add_argument("--check", type=int, metavar="BATCH", help="also give the fastest variant's gradient over this batch, in float64")
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", args.dtype == "float64")
    hidden = [int(width) for width in args.hidden.split(",")]

    def measure(variant: Variant) -> dict[str, Any]:
        run = compile_gradient(variant, hidden, args.batch, args.dtype)
        return timing.measure(",".join(map(str, variant)), lambda: run()[1:], args.batch * HORIZON)

    rows = {variant: measure(variant) for variant in variants(args.batch, args.sweep)}
    fastest = max(rows, key=lambda variant: rows[variant]["steps_per_s"])
    if args.check:
        rows[fastest]["gradient"] = summary(fastest, hidden, args.check)
    timing.print_fastest(f"JAX {jax.__version__}", jax.devices()[0].device_kind, args, [rows[fastest]])


if __name__ == "__main__":
    main()
