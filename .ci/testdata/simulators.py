"""The checks of .ci/checks/simulators. It runs in a scratch copy of examples/simulators, beside dpgpd and Room.fmu."""

import csv
import json
import subprocess
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

QUICK = ["--set", "solver.max_steps=1e8"]


def dpgpd(*args: str) -> Any:
    return json.loads(subprocess.run(["./dpgpd", *args, "--json"], check=True, stdout=subprocess.PIPE).stdout)


def the_fmu_gap_is_closed() -> None:
    simulator = ["--simulator", "python fmu_adapter.py Room.fmu"]
    dpgpd("train", "room.toml", "--seed", "1", "--tensorboard", "board", *QUICK)  # whose curves must not stay
    dpgpd("train", "room.toml", "--out", "plain", "--tensorboard", "board", *QUICK)
    assert dpgpd("eval", "plain", *simulator, "--episodes", "100")["status"] == "violated"
    best = dpgpd("train", "room.toml", "--set", "loss=0.12", "--set", "gain=0.8", *QUICK)["objective"]["mean"]
    result = dpgpd("train", "room.toml", *simulator, "--simulator-episodes", "2000", *QUICK)
    print(f"FMU: {result['status']} at {result['objective']['mean']:.3f}, and {best:.3f} on the true parameters")
    assert result["status"] == "feasible" and result["objective"]["mean"] < 1.05 * best


def tensorboard_reads_the_metrics() -> None:
    board = EventAccumulator("board", size_guidance={"scalars": 0}).Reload()
    with open("plain/metrics.csv") as file:
        rows = list(csv.DictReader(file))
    for tag in ["objective", "constraint.energy", "multiplier.energy"]:
        wanted = [(int(row["env_steps"]), float(np.float32(row[tag]))) for row in rows if row[tag]]
        assert wanted and [(event.step, event.value) for event in board.Scalars(tag)] == wanted, tag
    print(f"TensorBoard: {len(rows)} rows match")


the_fmu_gap_is_closed()
tensorboard_reads_the_metrics()
