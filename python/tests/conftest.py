import os
import subprocess
from pathlib import Path

import pytest

from dpgpd._trace import wrappers

ROOT = Path(__file__).parents[2]

if os.environ.get("DPGPD_REQUIRE_TOOLS"):  # in CI, a missing extra fails
    pytest.importorskip = lambda name: __import__(name, fromlist=["_"])


@pytest.fixture(scope="session", autouse=True)
def command(tmp_path_factory):
    if "DPGPD_COMMAND" not in os.environ:
        program = tmp_path_factory.mktemp("bin") / "dpgpd"
        subprocess.run(["go", "build", "-o", program, "./cmd/dpgpd"], cwd=ROOT, check=True)
        os.environ["DPGPD_COMMAND"] = str(program)
    os.environ["PYTHONPATH"] = str(ROOT / "python" / "src")  # for the programs that tests start


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    wrappers.restore()
