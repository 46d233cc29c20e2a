"""The adapters keep their libraries' contracts. This runs as simulators.py does, beside valve.c too."""

import json
import re
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import fmpy

VARIABLES = [("temperature", "output"), ("initial", "input"), ("outside", "input"), ("power", "input")]

# Safety-Gymnasium is not on conda-forge. Its tasks count their own steps, return a cost, and print warnings.
SAFETY_GYMNASIUM = """
import types
import gymnasium

class Env(gymnasium.Wrapper):
    def reset(self, seed):
        self.steps = 0
        return self.env.reset(seed=seed)

    def step(self, action):
        print("Warning: reward was outside of range!")
        self.steps += 1
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, 1.0, terminated, truncated or self.steps >= self.unwrapped.task.num_steps, info

def make(name, max_episode_steps):
    env = Env(gymnasium.make(name, max_episode_steps=max_episode_steps))
    env.unwrapped.task = types.SimpleNamespace(num_steps=100)
    return env
"""

HANGING = """discount = 1
horizon = 500
state = [{name = "x", size = 3, init = "uniform(0, 1)", next = "x"}]
action = [{name = "torque"}]
objective = {maximize = "x[0]"}
constraint = [{name = "cost", value = "x[0]", at_most = 1000}]
policy = {base = [0]}
"""

POLE = """discount = 1
horizon = 500
state = [{name = "s", size = 4, init = "uniform(0, 1)", next = "s"}]
action = [{name = "side", values = [0, 1]}]
objective = {maximize = "s[0]"}
policy = {base = ["0.5 + 0.01*s[0] + 0.1*s[1] + s[2] + 0.5*s[3]"]}
"""

# It shows the step as a Discrete observation that starts at 1, and pays the action's elements as the digits of a number.
COUNTER = """
import sys
import gymnasium, gym_adapter, numpy as np
from gymnasium.spaces import Discrete, MultiBinary, MultiDiscrete

class Counter(gymnasium.Env):
    observation_space = Discrete(4, start=1)
    action_space = {"one": Discrete(3, start=-1), "many": MultiDiscrete([3, 2], start=[-1, 4]), "bits": MultiBinary(2)}[sys.argv[1]]

    def reset(self, seed):
        self.count = 1
        return self.count, {}

    def step(self, action):
        assert self.action_space.contains(action) and isinstance(action, int) == (sys.argv[1] == "one")
        self.count += 1
        return self.count, np.polyval(np.ravel(action), 10.0) * 100.0 ** (self.count - 2), False, False, {}

gym_adapter.judge(Counter(), {"objective": "sum:reward"})
"""


def evaluate(problem: str, simulator: str) -> subprocess.CompletedProcess[str]:
    Path("contract.toml").write_text(problem)
    command = ["./dpgpd", "eval", "contract.toml", "--json", "--episodes", "4", "--simulator", simulator]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def result_of(done: subprocess.CompletedProcess[str]) -> Any:
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def episodes_outlast_gymnasiums_own_limit() -> None:
    # Pendulum-v1 stops at 200 steps, each of which costs less than pi^2 + 6.4.
    result = result_of(evaluate(HANGING.replace("500", "2000"), "python gym_adapter.py Pendulum-v1 --constraint cost=sum:loss"))
    assert result["constraints"][0]["mean"] > 200 * 16.3, result


def an_episode_that_is_cut_off_is_refused() -> None:
    script = "import gymnasium, gym_adapter; gym_adapter.judge(gymnasium.make('Pendulum-v1'), {'objective': 'sum:reward'})"
    done = evaluate(HANGING, f'python -c "{script}"')
    assert done.returncode == 1 and "after 200 of the problem's 500 steps" in done.stderr, done.stderr


def safety_gymnasium_may_print() -> None:
    Path("safety_gymnasium.py").write_text(SAFETY_GYMNASIUM)
    done = evaluate(HANGING, "python gym_adapter.py Pendulum-v1 --safety --constraint cost=sum:cost")
    assert result_of(done)["constraints"][0]["mean"] == 500 and "outside of range" in done.stderr


def a_discrete_action_balances_the_pole() -> None:
    result = result_of(evaluate(POLE, "python gym_adapter.py CartPole-v1"))
    assert result["objective"]["mean"] == 500 and result["status"] == "feasible", result
    done = evaluate(POLE.replace("values = [0, 1]", "min = 0, max = 1"), "python gym_adapter.py CartPole-v1")
    assert done.returncode == 1 and "is not in the action space Discrete(2)" in done.stderr, done.stderr


def count(space: str, action: str, base: str) -> subprocess.CompletedProcess[str]:
    Path("counter.py").write_text(COUNTER)
    problem = f"""discount = 1
horizon = 3
state = [{{name = "n", init = 1, next = "n + 1"}}]
action = [{{name = "u", {action}}}]
objective = {{maximize = "n"}}
policy = {{base = ["{base}"]}}
"""
    return evaluate(problem, f"python counter.py {space}")


def spaces_keep_their_starts() -> None:
    for space, action, base, paid in [
        ("one", "values = [-1, 0, 1]", "n - 2.2", [-1, 0, 1]),
        ("many", "size = 2, integer = true, min = [-1, 4], max = [1, 5]", "[n - 2.2, 2*n]", [-6, 4, 15]),
        ("bits", "size = 2, values = [0, 1]", "[n - 2, 3 - n]", [1, 1, 10]),
    ]:
        assert result_of(count(space, action, base))["objective"]["mean"] == paid[0] + 100 * paid[1] + 10_000 * paid[2], space
    for space, action, base, cause in [
        ("one", "values = [0, 1, 2]", "2", "[2.0] is not in the action space Discrete(3, start=-1)"),
        ("bits", "size = 2, integer = true", "[256, 1]", "[256.0, 1.0] is not in the action space MultiBinary(2)"),
        ("many", "integer = true", "0", "has size 1, which does not fit"),
    ]:
        done = count(space, action, base)
        assert done.returncode == 1 and cause in done.stderr, done.stderr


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


episodes_outlast_gymnasiums_own_limit()
an_episode_that_is_cut_off_is_refused()
safety_gymnasium_may_print()
a_discrete_action_balances_the_pole()
spaces_keep_their_starts()
an_fmu_may_log_and_take_a_boolean(2)
an_fmu_may_log_and_take_a_boolean(3)
print("The adapters keep their contracts")
