import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples" / "python"


def printed(name, *extras):
    for extra in extras:
        pytest.importorskip(extra)
    assert len((EXAMPLES / name).read_text().splitlines()) < 40
    output = subprocess.run([sys.executable, EXAMPLES / name], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert ": feasible." in output.splitlines()[0]
    return output


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern + r" (-?[\d.]+)", text)]


def test_the_crane_reaches_its_goal_in_the_users_own_simulation():
    assert numbers("the load is", printed("numpy_plant.py"))[0] < 0.1


def test_the_reactors_policy_is_near_its_nmpc():
    output = printed("casadi_nmpc.py", "casadi")
    ours, nmpc = numbers("mean cost", output)
    assert nmpc < ours < 1.05 * nmpc and output.count("8 of 8 batches safe") == 2


def test_the_arm_is_solved_in_gymnasium():
    assert numbers("mean return is", printed("mujoco_arm.py", "mujoco", "gymnasium"))[0] > -3.75


def test_the_black_box_keeps_the_budget_that_its_baseline_breaks():
    assert re.findall(r"^Pendulum-v1: (\w+)", printed("black_box.py", "gymnasium"), re.MULTILINE)[-1] == "violated"
