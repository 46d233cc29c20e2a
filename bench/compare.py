"""Times dpgpd beside its peers, and prints the ratios as a Markdown table. bench/run starts it."""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

BATCH = 65_536
CHECKED_BATCH = 128
CORES = sorted(os.sched_getaffinity(0))
FILES = {"pendulum": "examples/pendulum.toml", "pendulum-v1": "examples/pendulum-v1.toml", "burgers100": "bench/problems/burgers100.toml"}
DTYPES = {"f32": "float32", "f64": "float64"}
SCRATCH = Path(sys.argv[1])  # holds the programs dpgpd and peer_c
PEERS = {
    "JAX": [sys.executable, "bench/peers/peer_jax.py"],
    "JAX gradient": [sys.executable, "bench/peers/peer_jax_gradient.py"],
    "PyTorch": [sys.executable, "bench/peers/peer_torch.py"],
    "C": [str(SCRATCH / "peer_c")],
}
versions: set[str] = set()


@dataclass(frozen=True)
class Finished:
    output: Any
    seconds: float
    megabytes: float  # the peak of resident memory


def execute(*words: object, cores: int = 1) -> Finished:
    """Runs a command that prints JSON, pinned to the last cores."""
    command = [str(word) for word in words]
    print(" ".join(command), file=sys.stderr)
    pinned = ["taskset", "--cpu-list", ",".join(map(str, CORES[-cores:])), *command]
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(pinned, stdout=output, stderr=log, env={**os.environ, "JAX_PLATFORMS": "cpu"})
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if process.returncode != 0:
            sys.exit(f"{log.read()}that command ended with the status {process.returncode}")
        return Finished(json.load(output), time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


execute_once = cache(execute)


def bench(problem: str, precision: str = "f32", backend: str = "cpu", batch: int = BATCH, threads: int = 1) -> Finished:
    flags = ["--backend", backend, "--precision", precision, "--batch", batch, "--threads", threads, "--json"]
    return execute_once(SCRATCH / "dpgpd", "bench", FILES.get(problem, problem), *flags, cores=threads)


def train(problem: str, method: str, threads: int) -> Any:
    out = SCRATCH / f"{Path(problem).stem}-{method}"
    flags = ["--method", method, "--backend", "cpu", "--threads", threads, "--out", out, "--json"]
    return execute(SCRATCH / "dpgpd", "train", problem, *flags, cores=threads).output


def rate(run: Finished) -> float:
    return float(run.output[0]["steps_per_s"]) / 1e6


def verdict(value: float, low: float | None, high: float | None) -> str:
    if low is not None:
        return f"≥ {low:g} | {'met' if value >= low else '**missed**'}"
    if high is not None:
        return f"≤ {high:g} | {'met' if value <= high else '**missed**'}"
    return " | "


def ratio(what: str, first: float, second: float, unit: str = "M steps/s", low: float | None = None, high: float | None = None) -> str:
    return f"| {what} | {first:.4g} / {second:.4g} {unit} | {first / second:.2f} | {verdict(first / second, low, high)} |"


def against(peer: str, problem: str, precision: str, low: float | None = None, batch: int = BATCH) -> str:
    """Also checks that the peer did the same work: its means must be ours."""
    ours = bench(problem, precision, batch=batch)
    theirs = execute(*PEERS[peer], problem, batch, DTYPES[precision]).output
    for mean, other, stderr in zip(ours.output[0]["means"], theirs["means"], theirs["stderrs"], strict=True):
        if not abs(mean - other) <= 4 * math.sqrt(2) * stderr:
            sys.exit(f"on {problem}, dpgpd has a mean of {mean} where {peer} has {other} ± {stderr}")
    versions.update([theirs["peer"], f"dpgpd on {ours.output[0]['device']}"])
    return ratio(f"`{problem}`, {precision}: dpgpd / {peer}", rate(ours), theirs["steps_per_s"] / 1e6, low=low)


def peers() -> Iterator[str]:
    for problem in ["nav-abs", "burgers"]:
        yield against("JAX", problem, "f32", 3)
        yield against("C", problem, "f32", 0.6)
        yield against("PyTorch", problem, "f32")
    yield against("JAX", "pendulum", "f32", 3)
    for problem in ["nav-abs", "burgers", "pendulum"]:
        yield against("JAX", problem, "f64", 1.5)


def gradient(hidden: str, batch: int, backend: str = "cpu", precision: str = "f32", least: str = "2s") -> Any:
    flags = ["--backend", backend, "--precision", precision, "--batch", batch, "--threads", 1, "--time", least, "--json"]
    policy = ["--features", "neural", "--hidden", hidden]
    return execute_once(SCRATCH / "dpgpd", "bench", FILES["pendulum-v1"], "--stage", "gradient", *policy, *flags).output[0]


def gradient_against_jax(hidden: str, batch: int, low: float) -> str:
    """Checks the peer's gradient in float64, since this plant magnifies float32's rounding."""
    ours, exact = gradient(hidden, batch), gradient(hidden, CHECKED_BATCH, precision="f64", least="1ms")["gradient"]
    theirs = execute(*PEERS["JAX gradient"], "pendulum-v1", batch, "float32", "--hidden", hidden, "--check", CHECKED_BATCH).output
    if not all(math.isclose(value, theirs["gradient"][key], rel_tol=1e-6) for key, value in exact.items()):
        sys.exit(f"dpgpd has the gradient {exact} where JAX has {theirs['gradient']}")
    versions.update([theirs["peer"], f"dpgpd on {ours['device']}"])
    return ratio(f"gradient, {hidden} × {batch}: dpgpd / JAX", ours["steps_per_s"] / 1e6, theirs["steps_per_s"] / 1e6, low=low)


def gradients() -> Iterator[str]:
    for hidden, batch, low, least_share in [("32,32", 128, 2.5, 65), ("64,64", 4096, 1.4, 72)]:
        yield gradient_against_jax(hidden, batch, low)
        rows = [gradient(hidden, batch)]
        if rows[0]["device"] == "avx512":
            rows.append(gradient(hidden, batch, "cpu:avx2"))
        for row in rows:
            share = 100 * row.get("peak_share", 0)
            yield f"| gradient, {hidden} × {batch}: share of the peak on {row['device']} | {share:.0f}% | | {verdict(share, least_share, None)} |"


def paths() -> Iterator[str]:
    yield ratio("`burgers`: file / built-in", rate(bench("examples/burgers.toml")), rate(bench("burgers")), low=0.9)
    yield ratio("`pendulum`: `cpu` / `cpu:plain`", rate(bench("pendulum")), rate(bench("pendulum", backend="cpu:plain")), low=4)
    yield ratio("`nav-abs`: `cpu` / `tape`", rate(bench("nav-abs")), rate(bench("nav-abs", backend="tape", batch=4096)))


def training() -> Iterator[str]:
    for problem, low in [("nav-abs", 0.7), ("burgers", 0.45)]:
        result = train(problem, "sampled", threads=1)
        what = f"`{problem}`: all of `sampled` ({result['seconds']:.0f} s) / rollouts"
        yield ratio(what, result["env_steps"] / result["seconds"] / 1e6, rate(bench(problem)), low=low)


def growth(what: str, larger: Finished, smaller: Finished, steps: int) -> Iterator[str]:
    """Compares a run of ten times the steps with a run of that many."""
    yield ratio(f"{what}: time", 10 * steps / 1e3 / rate(larger), steps / 1e3 / rate(smaller), "ms", high=11)
    yield ratio(f"{what}: peak memory", larger.megabytes, smaller.megabytes, "MB")


def scaling() -> Iterator[str]:
    for problem in ["nav-abs", "burgers"] if len(CORES) > 1 else []:
        yield ratio(f"`{problem}`: 2 threads / 1", rate(bench(problem, threads=2)), rate(bench(problem)), low=1.8)
    yield from growth("`nav-abs`, 10× the batch", bench("nav-abs", batch=10 * BATCH), bench("nav-abs"), 400 * BATCH)
    longer = SCRATCH / "longer.toml"
    longer.write_text(re.sub(r"(?m)^horizon = \d+", r"\g<0>0", Path("examples/burgers.toml").read_text()))
    yield from growth("`burgers`, 10× the horizon", bench(str(longer)), bench("examples/burgers.toml"), 100 * BATCH)
    peak = bench("nav-abs", batch=4_000_000, threads=len(CORES)).megabytes
    yield f"| `nav-abs`, batch 4,000,000: peak memory | {peak:.0f} MB | | {verdict(peak, None, 200)} |"


def large() -> Iterator[str]:
    yield against("JAX", "burgers100", "f32", 1, batch=8192)
    seconds = execute(SCRATCH / "dpgpd", "bench", FILES["burgers100"], "--backend", "cpu", "--batch", 1, "--time", "1ms", "--json").seconds
    yield f"| `burgers100`: read, compile and check | {seconds:.2f} s | | {verdict(seconds, None, 5)} |"
    result = train("bench/problems/burgers100-ten.toml", "auto", threads=len(CORES))
    outcome = f"{result['status']}, {result['stop']}, {result['seconds']:.0f} s"
    yield f"| `burgers100-ten`: `auto` on {len(CORES)} threads | {outcome} | | feasible | {'met' if result['status'] == 'feasible' else '**missed**'} |"


GROUPS: dict[str, Callable[[], Iterator[str]]] = {group.__name__: group for group in [peers, gradients, paths, training, scaling, large]}


def main() -> None:
    names = sys.argv[2:] or list(GROUPS)
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"unknown group {min(unknown)}; the choices are {', '.join(GROUPS)}")
    lines = ["| comparison | measured | ratio | target | |", "|---|---|---|---|---|"]
    try:
        for name in names:
            lines.extend(GROUPS[name]())
    finally:
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
        print("\n".join(lines), "; ".join([f"{processor}, {len(CORES)} cores", *sorted(versions - {'C'})]) + ".", sep="\n\n")


if __name__ == "__main__":
    main()
