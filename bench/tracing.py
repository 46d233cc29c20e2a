"""What the Python package costs: python bench/tracing.py, with the package installed.

Each problem is traced and also written by hand. The two take turns on one thread, and the fastest repeat of each is compared.
"""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import dpgpd

EXAMPLES = Path(__file__).parents[1] / "examples"
REPEATS = 7
LINEAR = np.random.default_rng(0).normal(size=(12, 15)) / 6


def hazards() -> dpgpd.Problem:
    p = dpgpd.Problem(discount=1, horizon=60, dt=0.1)
    place = p.state("place", init=dpgpd.uniform([-2.2, -1.5], [-1.6, 1.5]))
    velocity, push = p.state("velocity", 2, init=0), p.action("push", 2, min=-1, max=1)
    p.rate(place, velocity)
    p.next(velocity, velocity + 0.1 * (2 * push - velocity + p.noise("gust", dpgpd.normal(0, 0.5), size=2)))
    p.minimize(np.linalg.norm(place - [1.6, 0]) + 0.1 * np.sum(push**2), over="average")
    centres = np.array([[-0.6, 0.1], [0.3, -0.75], [0.5, 0.7]])
    p.constrain("crash", np.min(np.sum((place - centres) ** 2, axis=1)) < 0.45**2, over="ever", at_most=0.01)
    return p


def crane() -> dpgpd.Problem:
    p = dpgpd.Problem(discount=1, horizon=100, dt=0.1)
    state, drive = p.state("state", init=[dpgpd.uniform(-2.2, -1.8), 0, dpgpd.normal(0, 0.01), 0]), p.action("drive", min=-1, max=1)
    cable, wind = p.noise("cable", dpgpd.uniform(1, 2), per="episode"), p.noise("wind", dpgpd.normal(0, 0.1))
    x, speed, swing, spin = state
    push = drive - 0.2 * speed
    p.rate(state, np.array([speed, push, spin, wind - (9.81 * np.sin(swing) + push * np.cos(swing)) / cable - 0.05 * spin]))
    p.minimize(x**2, over="average")
    p.constrain("spill", abs(swing) > 0.08, over="ever", at_most=0.05)
    p.constrain("power", drive**2, over="average", at_most=0.04)
    p.observe(x, speed, swing + p.noise("jitter", dpgpd.normal(0, 0.005)))
    return p


def dense(by_hand: bool) -> dpgpd.Problem:
    p = dpgpd.Problem(discount=1, horizon=50)
    x, u = p.state("x", 12, init=dpgpd.normal()), p.action("u", 3, min=-1, max=1)
    if by_hand:
        p.param("A", LINEAR)
    p.next(x, "tanh(A @ concat(x, u))" if by_hand else np.tanh(LINEAR @ np.concatenate([x, u])))
    p.minimize("sum(x^2) + sum(u^2)" if by_hand else x @ x + u @ u)
    return p


def fastest(*jobs: Callable[[], float]) -> Any:
    return np.min([[job() for job in jobs] for _ in range(REPEATS)], axis=0)


def timed(job: Callable[[Path], object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        job(Path(folder, "run"))
        return time.perf_counter() - began


def compare(name: str, traced: dpgpd.Problem, by_hand: Any) -> None:
    def seconds_a_step(problem: Any) -> float:
        with tempfile.TemporaryDirectory() as folder:
            result = problem.train(out=Path(folder, "run"), max_steps=1e8, threads=1, progress=False).json
        return float(result["seconds"] / result["env_steps"])

    ours, theirs = fastest(lambda: seconds_a_step(traced), lambda: seconds_a_step(by_hand))
    print(f"{name}: a traced training takes {ours / theirs:.3f} of the time for each simulated step")


def chain() -> None:
    p = dpgpd.Problem(discount=0.9)
    x = after = p.state("x", 10, init=0)
    for k in range(1000):
        after = 0.9 * np.sin(after) + np.roll(after, 1) * 0.1 + (k + 1)
    p.next(x, after)
    p.text()


def main() -> None:
    compare("hazards", hazards(), dpgpd.load(EXAMPLES / "suite" / "hazards.toml"))
    compare("crane", crane(), dpgpd.load(EXAMPLES / "crane.toml"))
    compare("a dense matrix", dense(by_hand=False), dense(by_hand=True))
    print(f"tracing and writing 50,000 operations: {fastest(lambda: timed(lambda _: chain()))[0]:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        line = [dpgpd.command(), "train", str(hazards().save(Path(folder, "hazards.toml"))), "--set=solver.max_steps=1e6", "--out"]
        package, alone = fastest(
            lambda: timed(lambda out: hazards().train(out=out, max_steps=1e6, progress=False)),
            lambda: timed(lambda out: subprocess.run([*line, out], capture_output=True, check=False)),
        )
    print(f"a short training: {package:.3f} s through the package, and {alone:.3f} s by the command alone")


if __name__ == "__main__":
    main()
