"""Finds and runs the dpgpd command, which does all the solving."""

import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error, InputError
from ._formulas import spell_draw
from ._trace import Scalar, Site, wrappers

_BAD_INPUT, _INFEASIBLE, _INTERRUPTED = 2, 3, 130
_ERROR = "dpgpd: "
# All other keywords are settings of the solver.
_FLAGS = {"out", "init", "backend", "precision", "threads", "tensorboard", "checkpoint_every", "seeds", "parallel", "shard"}
BUNDLED = str(Path(__file__).parent / "bin" / ("dpgpd.exe" if os.name == "nt" else "dpgpd"))
_chosen: str | None = None


def use_command(path: str | os.PathLike[str] | None) -> None:
    """Solve with another build of the command, such as one for GPUs. None goes back to the default."""
    global _chosen
    _chosen = None if path is None else _program(os.fspath(path))


def command() -> str:
    """The program that solves: that of `use_command`, else that of DPGPD_COMMAND, else the wheel's own."""
    return _chosen or _program(os.environ.get("DPGPD_COMMAND") or BUNDLED)


def _program(path: str) -> str:
    found = shutil.which(os.path.expanduser(path))
    if found is None:
        raise InputError(f"there is no program at {path}. Install dpgpd with pip, or name a build with DPGPD_COMMAND or use_command")
    return os.path.abspath(found)


@dataclass
class Source:
    """A problem as the command takes it, and for a traced one the origin of each line."""

    path: str
    sites: Sequence[Site | None] = ()
    copy_of: str | None = None

    def locate(self, message: str) -> str:
        """Put the user's own line in place of one of a file that they never saw."""

        def origin(found: re.Match[str]) -> str:
            site = self.sites[int(found[1]) - 1] if found[1] else None
            return str(site or "the problem")

        return re.sub(re.escape(self.path) + r"(?::(\d+))?", origin, message) if self.sites else message.replace(self.path, self.copy_of or self.path)


class Interrupted(KeyboardInterrupt):
    """The command was stopped, and has saved what it had. `said` is its standard error."""

    def __init__(self, said: str) -> None:
        super().__init__()
        self.said = said


def spell(value: Any) -> str:
    """A value as a flag takes it."""
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if np.ndim(value):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, Scalar):
        return spell_draw(value)
    return str(int(value)) if isinstance(value, int | np.bool_) else str(np.asarray(value).item()).removesuffix(".0")


def flags(**keywords: Any) -> list[str]:
    """Flags for the keywords that are given. `set` maps keys to their values."""
    changes: Mapping[str, Any] = keywords.pop("set", None) or {}
    named = [
        f"--{key.replace('_', '-')}" + ("" if value is True else f"={spell(value)}")
        for key, value in keywords.items()
        if value is not None and value is not False
    ]
    return named + [f"--set={key}={spell(value)}" for key, value in changes.items()]


def training_flags(set: Mapping[str, Any] | None, settings: Mapping[str, Any]) -> list[str]:
    given = {key: value for key, value in settings.items() if value is not None}
    own = {key: given.pop(key) for key in list(given) if key in _FLAGS or key.startswith("simulator")}
    return flags(**own, set={**(set or {}), **{f"solver.{key}": value for key, value in given.items()}})


def call(name: str, options: Sequence[str], *arguments: str | os.PathLike[str], source: Source | None = None, progress: bool = False) -> Any:
    """Run a subcommand and return its JSON. Its warnings go to standard error, and with progress all else that it says."""
    line = [command(), name, "--json", *options, "--", *map(spell, arguments)]
    if name != "check":
        wrappers.restore()
    locate = source.locate if source else str
    # It writes to files, since a read from a pipe may lose a line to an interrupt, or not wake for one.
    with tempfile.TemporaryDirectory(prefix="dpgpd-") as folder:
        output, notes = Path(folder, "output"), Path(folder, "notes")
        with output.open("wb") as stdout, notes.open("wb") as stderr, subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr) as process:
            try:
                for text in itertools.takewhile(lambda text: not text.startswith(_ERROR), _follow(notes, process)):
                    if progress or text.startswith("warning:"):
                        print(locate(text), end="", file=sys.stderr, flush=True)
                status = process.wait()
            except KeyboardInterrupt:
                status = _INTERRUPTED
            finally:
                _stop(process)
        if status in (0, _INFEASIBLE):
            return json.loads(output.read_bytes())
        said = notes.read_text(encoding="utf-8", errors="replace")
    if status == _INTERRUPTED:
        raise Interrupted(said)
    _, found, message = ("\n" + said).rpartition("\n" + _ERROR)
    message = message.split("\nSee '")[0].strip() if found else f"{line[0]} ended with status {status}\n{said[-2000:]}"
    message = re.sub(re.escape(os.path.join(tempfile.gettempdir(), "dpgpd-")) + r"\w+[/\\]", "", locate(message))
    raise (InputError if found and status == _BAD_INPUT else Error)(message)


def _follow(path: Path, process: "subprocess.Popen[bytes]") -> Iterator[str]:
    """The lines that a process writes to a file, as they come."""
    with path.open("rb") as file:
        unfinished, running = b"", True
        while running:
            running = not _ends(process, 0.1)
            *lines, unfinished = (unfinished + file.read()).split(b"\n")
            yield from (text.decode(errors="replace") + "\n" for text in lines)


def _ends(process: "subprocess.Popen[bytes]", seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _stop(process: "subprocess.Popen[bytes]") -> None:
    # It saves on SIGTERM. Windows has only a kill, so there Ctrl-C gets time to reach it.
    if not _ends(process, 1 if os.name == "nt" else 0):
        process.terminate()
        process.wait()
