"""The checks of .ci/checks/simulators. It runs in a scratch copy of examples/simulators, beside dpgpd and Room.fmu."""

import csv
import json
import math
import subprocess
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

QUICK = ["--set", "solver.max_steps=1e8"]


def dpgpd(*args: str) -> Any:
    return json.loads(subprocess.run(["./dpgpd", *args, "--json"], check=True, stdout=subprocess.PIPE).stdout)


def pendulum_scores_the_same_in_gymnasium() -> None:
    # A network swings the pendulum up, which takes the right dynamics. One that hangs would score alike on many.
    dpgpd("train", "pendulum-v1.toml", "--out", "pendulum", "--hidden", "16,16", *QUICK)
    result = dpgpd("eval", "pendulum", "--simulator", "python gym_adapter.py Pendulum-v1", "--episodes", "300")
    there, here = result["objective"], result["model"]["objective"]
    print(f"Pendulum-v1: {there['mean']:.1f} ± {there['stderr']:.1f}, and {here['mean']:.1f} on the model")
    assert abs(there["mean"] - here["mean"]) < 4 * math.hypot(there["stderr"], here["stderr"])


def pendulum_is_learned_as_a_black_box() -> None:
    simulator = ["--simulator", "python gym_adapter.py Pendulum-v1", "--simulator-steps", "2000"]
    result = dpgpd("train", "pendulum-black-box.toml", *simulator, "--simulator-episodes", "600", *QUICK)
    print(f"Pendulum-v1, from {result['simulator_steps']} steps: {result['objective']['mean']:.1f}")
    assert result["simulator_steps"] <= 2000 and result["objective"]["mean"] > -250  # hanging scores -1200


def cart_pole_is_feasible_in_mujoco() -> None:
    result = dpgpd("train", "cart-pole.toml", "--simulator", "python cart_pole.py", "--simulator-episodes", "1000", *QUICK)
    effort = result["constraints"][0]
    print(f"InvertedPendulum: {result['status']}, with an effort of {effort['mean']:.5f} of {effort['at_most']}")
    assert (result["status"], result["judged_on"]) == ("feasible", "simulator")
    assert effort["multiplier"] > 0 and effort["mean"] > 0.85 * effort["at_most"]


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


pendulum_scores_the_same_in_gymnasium()
pendulum_is_learned_as_a_black_box()
cart_pole_is_feasible_in_mujoco()
the_fmu_gap_is_closed()
tensorboard_reads_the_metrics()
