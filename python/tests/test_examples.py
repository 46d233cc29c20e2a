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
    return output


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern + r" (-?[\d.]+)", text)]


def test_the_crane_reaches_its_goal_in_the_users_own_simulation():
    output = printed("numpy_plant.py")
    assert output.startswith("crane: feasible.") and numbers("the load is", output)[0] < 0.1


def test_the_reactors_policy_is_near_its_nmpc():
    output = printed("casadi_nmpc.py", "casadi")
    ours, nmpc = numbers("mean cost", output)
    assert nmpc < ours < 1.05 * nmpc and output.startswith("reactor: feasible.") and "8 of 8 batches safe" in output.splitlines()[-1]


def test_the_arm_is_solved_in_gymnasium():
    assert numbers("mean return is", printed("mujoco_arm.py", "mujoco", "gymnasium"))[0] > -3.75


def test_the_black_box_gets_the_same_figures_from_learn_and_certify():
    """Whether so few steps give a feasible policy depends on the processor's rounding, so only the verdicts' honesty is tested."""
    output = printed("black_box.py", "gymnasium")
    learned, certified, baseline = ([float(x) for x in found] for found in re.findall(r"effort +([\d.]+) ± ([\d.]+)", output))
    assert abs(learned[0] - certified[0]) < 4 * (learned[1] + certified[1]) and learned[0] < baseline[0]
    assert output.startswith("Pendulum-v1: feasible.") <= (learned[0] < 70) and re.findall(r"^Pendulum-v1: (\w+)", output, re.MULTILINE)[-1] == "violated"
