"""Judge a dpgpd policy on an FMI 2 or FMI 3 co-simulation FMU, through FMPy.

    dpgpd train room.toml --simulator 'python fmu_adapter.py Room.fmu'

Copy this, and change the constants and `episode` to match your problem file. For one with [fit], it also writes logs.
"""

import csv
import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import fmpy
import numpy as np

DT, HORIZON = float(os.environ["DPGPD_DT"]), int(os.environ["DPGPD_HORIZON"])
INPUTS, ACTIONS = ["temperature"], ["power"]  # the FMU's names, in the policy's order
COLUMNS = ["objective", "energy"]
DRAWN = ["outside"]  # the FMU's disturbances, which a log gives under the names of the problem's noises
EXPLORE = float(os.environ.get("DPGPD_EXPLORE", "0"))
KEPT = 0.6  # the share of the last step's exploring noise that a step keeps

# Only the table may go to standard output. What FMPy's logger or the FMU itself prints goes to standard error.
TABLE = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

sys.path.insert(0, os.environ["DPGPD_POLICY"])
policy = importlib.import_module("policy")
random = np.random.default_rng(int(os.environ["DPGPD_SEED"]))
exploring = random.spawn(1)[0]  # apart, so that a log leaves the plant's draws as they are
stored = json.loads(Path(os.environ["DPGPD_POLICY"], "policy.json").read_bytes())
LOW = [-np.inf if limit is None else limit for limit in stored["min"]]
HIGH = [np.inf if limit is None else limit for limit in stored["max"]]
description = fmpy.read_model_description(sys.argv[1])
if description.fmiVersion.startswith("1") or description.coSimulation is None:
    sys.exit(f"{sys.argv[1]} is not an FMI 2 or FMI 3 co-simulation FMU")
if DT == 0:
    sys.exit("the problem needs dt, the controller's sample time")
FMI3 = description.fmiVersion.startswith("3")
variables = {variable.name: variable for variable in description.modelVariables}
folder = fmpy.extract(sys.argv[1])
fmu = fmpy.instantiate_fmu(folder, description, fmi_type="CoSimulation")


def access(name: str) -> tuple[str, list[int]]:
    """The type by which FMPy gets and sets a variable, and its reference."""
    if name not in variables:
        sys.exit(f"the FMU has no variable {name!r}; it has {', '.join(variables)}")
    if variables[name].dimensions:
        sys.exit(f"the FMU's {name!r} is an array; get or set it in `episode`")
    kind = variables[name].type
    if kind == "Enumeration":
        kind = "Int64" if FMI3 else "Integer"
    return kind, [variables[name].valueReference]


def read(name: str) -> float:
    kind, reference = access(name)
    return float(getattr(fmu, "get" + kind)(reference)[0])


def write(**values: float) -> list[float]:
    """Return what was set. A Boolean is true from 0.5 on, and an integer takes the nearest."""
    applied = []
    for name, value in values.items():
        kind, reference = access(name)
        typed = bool(value >= 0.5) if kind == "Boolean" else round(value) if "Int" in kind else value
        getattr(fmu, "set" + kind)(reference, [typed])
        applied.append(float(typed))
    return applied


def log_header() -> list[str]:
    """A policy names its inputs by their formulas, so [fit] may have other names for them."""
    inputs, others = stored["inputs"], stored["actions"] + DRAWN + COLUMNS
    unknown = [name for name in os.environ.get("DPGPD_MEASURED", "").split(",") if name and name not in inputs + others]
    return ["episode", *(unknown if len(unknown) == len(inputs) else inputs), *others]


def episode() -> tuple[list[float], list[list[float]]]:
    """Run one episode, and return a value for each column, and the log's rows. An FMU has no noise, so this draws it."""
    if not FMI3:
        fmu.setupExperiment(startTime=0.0)
    write(initial=random.uniform(17, 21))
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    memory, totals = policy.start(1), np.zeros(len(COLUMNS))
    rows, noise = [], exploring.normal(0, EXPLORE, len(ACTIONS))
    for step in range(HORIZON):
        inputs = [read(name) for name in INPUTS]
        actions, memory = policy.step([inputs], memory)
        if EXPLORE:
            noise = KEPT * noise + (1 - KEPT**2) ** 0.5 * exploring.normal(0, EXPLORE, len(ACTIONS))
            actions = np.clip(actions + noise, LOW, HIGH)
        applied = write(**dict(zip(ACTIONS, actions[0], strict=True)))
        drawn = write(**dict(zip(DRAWN, [random.normal(5, 3)], strict=True)))
        values = [(inputs[0] - 21) ** 2, applied[0]]
        totals += values
        rows.append(inputs + applied + drawn + values)
        outcome = fmu.doStep(currentCommunicationPoint=step * DT, communicationStepSize=DT)
        if FMI3 and outcome[1] and step < HORIZON - 1:
            sys.exit(f"the FMU ended an episode after {step + 1} of {HORIZON} steps; score that case in `episode`")
    rows.append([read(name) for name in INPUTS])
    fmu.terminate()
    fmu.reset()
    return list(totals / HORIZON), rows


try:
    print(*COLUMNS, sep=",", file=TABLE)
    with open(os.environ.get("DPGPD_LOG", os.devnull), "w", newline="") as file:
        log, header = csv.writer(file, lineterminator="\n"), log_header()
        log.writerow(header)
        for number in range(int(os.environ["DPGPD_EPISODES"])):
            scores, steps = episode()
            if "DPGPD_LOG" in os.environ:
                log.writerows([number, *row] + [""] * (len(header) - 1 - len(row)) for row in steps)
                file.flush()
            print(*scores, sep=",", file=TABLE)
finally:
    fmu.freeInstance()
    shutil.rmtree(folder, ignore_errors=True)
