"""Judge a dpgpd policy on an FMI 2 co-simulation FMU, through FMPy.

    dpgpd train room.toml --simulator 'python fmu_adapter.py Room.fmu'

Copy this, and change the constants and `episode` to match your problem file.
"""

import importlib
import os
import shutil
import sys

import fmpy
import numpy as np

DT, HORIZON = 1.0, 60
INPUTS, ACTIONS = ["temperature"], ["power"]  # the FMU's names, in the policy's order
COLUMNS = ["objective", "energy"]

sys.path.insert(0, os.environ["DPGPD_POLICY"])
policy = importlib.import_module("policy")
random = np.random.default_rng(int(os.environ["DPGPD_SEED"]))
folder = fmpy.extract(sys.argv[1])
description = fmpy.read_model_description(folder)
references = {variable.name: variable.valueReference for variable in description.modelVariables}
fmu = fmpy.instantiate_fmu(folder, description, fmi_type="CoSimulation")


def write(**values: float) -> None:
    fmu.setReal([references[name] for name in values], list(values.values()))


def episode() -> list[float]:
    """Run one episode, and return a value for each column. An FMU has no noise, so this draws it."""
    fmu.setupExperiment(startTime=0.0)
    write(initial=random.uniform(17, 21))
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    memory, totals = policy.start(1), np.zeros(len(COLUMNS))
    for step in range(HORIZON):
        inputs = fmu.getReal([references[name] for name in INPUTS])
        actions, memory = policy.step([inputs], memory)
        totals += [(inputs[0] - 21) ** 2, actions[0, 0]]
        write(outside=random.normal(5, 3), **dict(zip(ACTIONS, actions[0], strict=True)))
        fmu.doStep(currentCommunicationPoint=step * DT, communicationStepSize=DT)
    fmu.terminate()
    fmu.reset()
    return list(totals / HORIZON)


try:
    print(*COLUMNS, sep=",")
    for _ in range(int(os.environ["DPGPD_EPISODES"])):
        print(*episode(), sep=",")
finally:
    fmu.freeInstance()
    shutil.rmtree(folder, ignore_errors=True)
