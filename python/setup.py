"""Builds the command into the wheel. GOOS and GOARCH choose another platform."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent.parent
# The command is static, so one wheel serves every Linux and every Python.
PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


def go(*arguments: str) -> str:
    if not shutil.which("go") or not (ROOT / "go.mod").exists():
        raise SystemExit("Building dpgpd needs Go and the whole repository. A wheel needs neither.")
    return subprocess.run(["go", *arguments], cwd=ROOT, env=os.environ | {"CGO_ENABLED": "0"}, check=True, stdout=subprocess.PIPE, text=True).stdout


def target() -> str:
    return "/".join(go("env", "GOOS", "GOARCH").split())


class BuildWithCommand(build_py):  # type: ignore[misc]
    def run(self) -> None:
        shutil.rmtree(self.build_lib, ignore_errors=True)  # it may hold another platform's command, or a deleted module
        super().run()
        package = Path("src" if self.editable_mode else self.build_lib, "dpgpd").resolve()
        program = package / "bin" / ("dpgpd.exe" if target().startswith("windows") else "dpgpd")
        go("build", "-trimpath", "-ldflags=-s -w", "-o", str(program), "./cmd/dpgpd")


class PlatformWheel(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORMS.get(target()) or self.plat_name.replace("-", "_").replace(".", "_")


setup(cmdclass={"build_py": BuildWithCommand, "bdist_wheel": PlatformWheel})
