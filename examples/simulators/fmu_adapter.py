"""Judge a dpgpd policy on an FMI 2 or FMI 3 co-simulation FMU, through FMPy.

    dpgpd train room.toml --simulator 'python fmu_adapter.py Room.fmu'

Copy this, and change the constants and `episode` to match your problem file.
"""

import importlib
import os
import shutil
import sys

import fmpy
import numpy as np

DT, HORIZON = float(os.environ["DPGPD_DT"]), int(os.environ["DPGPD_HORIZON"])
INPUTS, ACTIONS = ["temperature"], ["power"]  # the FMU's names, in the policy's order
COLUMNS = ["objective", "energy"]

# Only the table may go to standard output. What FMPy's logger or the FMU itself prints goes to standard error.
TABLE = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)

sys.path.insert(0, os.environ["DPGPD_POLICY"])
policy = importlib.import_module("policy")
random = np.random.default_rng(int(os.environ["DPGPD_SEED"]))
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


def write(**values: float) -> None:
    """A Boolean is true from 0.5 on, and an integer takes the nearest."""
    for name, value in values.items():
        kind, reference = access(name)
        typed = bool(value >= 0.5) if kind == "Boolean" else round(value) if "Int" in kind else value
        getattr(fmu, "set" + kind)(reference, [typed])


def episode() -> list[float]:
    """Run one episode, and return a value for each column. An FMU has no noise, so this draws it."""
    if not FMI3:
        fmu.setupExperiment(startTime=0.0)
    write(initial=random.uniform(17, 21))
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    memory, totals = policy.start(1), np.zeros(len(COLUMNS))
    for step in range(HORIZON):
        inputs = [read(name) for name in INPUTS]
        actions, memory = policy.step([inputs], memory)
        totals += [(inputs[0] - 21) ** 2, actions[0, 0]]
        write(outside=random.normal(5, 3), **dict(zip(ACTIONS, actions[0], strict=True)))
        outcome = fmu.doStep(currentCommunicationPoint=step * DT, communicationStepSize=DT)
        if FMI3 and outcome[1] and step < HORIZON - 1:
            sys.exit(f"the FMU ended an episode after {step + 1} of {HORIZON} steps; score that case in `episode`")
    fmu.terminate()
    fmu.reset()
    return list(totals / HORIZON)


try:
    print(*COLUMNS, sep=",", file=TABLE)
    for _ in range(int(os.environ["DPGPD_EPISODES"])):
        print(*episode(), sep=",", file=TABLE)
finally:
    fmu.freeInstance()
    shutil.rmtree(folder, ignore_errors=True)
