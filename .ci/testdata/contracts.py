"""The FMU adapter keeps FMPy's contracts. This runs as simulators.py does, beside valve.c too."""

import json
import re
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import fmpy

VARIABLES = [("temperature", "output"), ("initial", "input"), ("outside", "input"), ("power", "input")]


def evaluate(problem: str, simulator: str) -> subprocess.CompletedProcess[str]:
    Path("contract.toml").write_text(problem)
    command = ["./dpgpd", "eval", "contract.toml", "--json", "--episodes", "4", "--simulator", simulator]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def result_of(done: subprocess.CompletedProcess[str]) -> Any:
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def description(version: int) -> str:
    entries = []
    for reference, (name, causality) in enumerate(VARIABLES):
        kind = "Boolean" if name == "power" else "Real" if version == 2 else "Float64"
        keys = f'name="{name}" valueReference="{reference}" causality="{causality}" variability="discrete"'
        start = 'start="0"' if causality == "input" else ""
        entries.append(f"<ScalarVariable {keys}><{kind} {start}/></ScalarVariable>" if version == 2 else f"<{kind} {keys} {start}/>")
    if version == 2:
        token, outputs = "guid", '<Outputs><Unknown index="1"/></Outputs><InitialUnknowns><Unknown index="1"/></InitialUnknowns>'
    else:
        entries.append('<Float64 name="time" valueReference="9" causality="independent"/>')
        token, outputs = "instantiationToken", '<Output valueReference="0"/><InitialUnknown valueReference="0"/>'
    return f"""<fmiModelDescription fmiVersion="{version}.0" modelName="valve" {token}="valve"><CoSimulation modelIdentifier="valve"/>
<ModelVariables>{"".join(entries)}</ModelVariables><ModelStructure>{outputs}</ModelStructure></fmiModelDescription>"""


def build_fmu(version: int) -> None:
    function = rf"\bfmi{version}[A-Z]\w+"
    standard = (Path(fmpy.__file__).parent / "c-code" / f"fmi{version}Functions.h").read_text()
    unused = set(re.findall(rf"#define ({function})", standard)) - set(re.findall(function, Path("valve.c").read_text()))
    aliases = [f"-Wl,--defsym={name}=idle" for name in unused]
    subprocess.run(["gcc", "-shared", "-fPIC", f"-DFMI{version}", "valve.c", "-o", "valve.so", *aliases], check=True)
    with zipfile.ZipFile("valve.fmu", "w") as fmu:
        fmu.writestr("modelDescription.xml", description(version))
        fmu.write("valve.so", f"binaries/{fmpy.platform if version == 2 else fmpy.platform_tuple}/valve.so")


def an_fmu_may_log_and_take_a_boolean(version: int) -> None:
    build_fmu(version)
    problem = Path("room.toml").read_text().replace("horizon = 60", "horizon = 3") + "[policy]\nbase = [0.8]\n"
    done = evaluate(problem, "python fmu_adapter.py valve.fmu")
    assert abs(result_of(done)["objective"]["mean"] - (0 + 1 + 4) / 3) < 1e-12, done.stdout
    assert "logged by the FMU" in done.stderr and "printed by the FMU" in done.stderr, done.stderr


an_fmu_may_log_and_take_a_boolean(2)
an_fmu_may_log_and_take_a_boolean(3)
print("The FMU adapter keeps its contracts")
