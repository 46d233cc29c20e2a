"""dpgpd as a user drives it."""

import json
import resource
import runpy
import subprocess
from dataclasses import dataclass
from pathlib import Path

from judge import Claim
from problem import Array, Policy

TIMEOUT_SECONDS = 300
EXIT_NOT_FEASIBLE = 3


@dataclass(frozen=True)
class Training:
    status: str  # dpgpd's, or "error"
    remarks: list[str]  # its doubts, or the error
    cpu_seconds: float
    claim: Claim | None = None


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def train(binary: str, flags: list[str], file: Path, run: Path) -> Training:
    before = children_cpu_seconds()
    command = [binary, "train", str(file), *flags, "--out", str(run), "--threads", "1", "--json"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return Training("error", [f"no result in {TIMEOUT_SECONDS} s"], children_cpu_seconds() - before)
    seconds = children_cpu_seconds() - before
    file.with_suffix(".log").write_text(done.stderr)
    if done.returncode not in (0, EXIT_NOT_FEASIBLE):
        return Training("error", [f"exit {done.returncode}", *done.stderr.strip().splitlines()[-1:]], seconds)
    result = json.loads(done.stdout)
    doubts = sorted({constraint["doubt"] for constraint in result["constraints"] if constraint.get("doubt")})
    if result["status"] != "feasible":
        return Training(result["status"], doubts, seconds)
    mean, stderr = (result["objective"][key] for key in ("mean", "stderr"))
    return Training("feasible", doubts, seconds, Claim(mean, stderr or 0, result["episodes"]))


def exported_policy(binary: str, run: Path, module: Path) -> Policy:
    """The policy keeps its memory between calls, so it serves one batch of episodes."""
    subprocess.run([binary, "export", str(run), "--out", str(module)], stdout=subprocess.DEVNULL, check=True)
    exported = runpy.run_path(str(module))
    memory: Array | None = None

    def act(states: Array) -> Array:
        nonlocal memory
        actions: Array
        actions, memory = exported["step"](states.T, exported["start"](states.shape[1]) if memory is None else memory)
        return actions.T

    return act
