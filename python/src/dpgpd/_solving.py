"""What can be done with any problem, whether it is traced or a file."""

import abc
import contextlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from ._command import Source, call, flags, spell, training_flags
from ._document import HEADER, Section, formula, write
from ._errors import InputError
from ._logs import log_files
from ._results import Episodes, Review, Verdict
from ._run import Run, Sweep, simulate, train
from ._trace import Scalar

_RELATIVE_TABLE = re.compile(rb"""\bfile\s*=\s*["'](?![/\\]|[A-Za-z]:)""")
_FITTED = b"# dpgpd fit wrote this table"


class Solvable(abc.ABC):
    """A problem that the command can take."""

    __slots__ = ()

    @abc.abstractmethod
    def _source(self, fit: Section | None = None) -> AbstractContextManager[Source]:
        """The problem's file, with this [fit] table if there is one."""

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the problem file. Without force, it replaces only one that dpgpd wrote."""
        with self._source() as source:
            text = _text_of(source.path)
        if _RELATIVE_TABLE.search(text) and Path(path).resolve().parent != Path(source.path).resolve().parent:
            raise InputError(f"{source.path} finds its tables by relative paths, so save it in its own folder")
        old = Path(path).read_bytes() if Path(path).exists() else b""
        if not (force or old in (b"", text) or old.startswith(HEADER.encode()) and (_FITTED in text or _FITTED not in old)):
            raise InputError(f"{path} holds a fit, or was not written from Python. Choose another name, or pass force=True")
        Path(path).write_bytes(text)
        return Path(path)

    def check(self, *, set: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Raise the problem's first error, or describe it, with any `warnings`."""
        with self._source() as source:
            return dict(call("check", flags(set=set), source.path, source=source))

    def train(self, *, set: Mapping[str, Any] | None = None, progress: bool = True, **settings: Any) -> Run:
        """Search for a policy and certify it. An interrupt returns the unfinished run, with the best policy so far.

        `set` changes params, noises and bounds. The other keywords are settings, such as seed and time_limit, and flags of
        `dpgpd train`, such as out, init and backend. The run goes in a new folder under runs/ unless `out` names one.
        """
        with self._source() as source:
            return train(training_flags(set, settings), source, progress)

    def evaluate(self, policy: Run | str | os.PathLike[str] | None = None, *, set: Mapping[str, Any] | None = None, **options: Any) -> Verdict:
        """Judge a run's policy on this problem, or else the problem's base law. Options are flags of `dpgpd eval`."""
        with self._source() as source:
            return Verdict(call("eval", flags(policy=policy, set=set, **options), source.path, source=source))

    def review(self, policy: Run | str | os.PathLike[str] | None = None, *, set: Mapping[str, Any] | None = None, **options: Any) -> Review:
        """Find the margins of a run's policy on this problem, or else of its base law. Options are flags of `dpgpd review`."""
        with self._source() as source:
            return Review(call("review", flags(policy=policy, set=set, **options), source.path, source=source))

    def episodes(
        self, count: int = 64, policy: Run | str | os.PathLike[str] | None = None, *, set: Mapping[str, Any] | None = None, seed: int | None = None
    ) -> Episodes:
        """Simulate this problem under a run's policy, or else under its base law, and keep every step."""
        with self._source() as source:
            return simulate(source, count, flags(policy=policy, set=set, seed=seed))

    def sweep(
        self, *, out: str | os.PathLike[str], set: Mapping[str, Iterable[Any]] | None = None, seeds: int = 1, progress: bool = True, **settings: Any
    ) -> Sweep:
        """Train every combination of the seeds and the values in `set`. The same call again finishes what is missing."""
        axes = {
            key: spell(values) if isinstance(values, str) or not np.iterable(values) else ",".join(map(spell, values)) for key, values in (set or {}).items()
        }
        with self._source() as source:
            call("sweep", training_flags(axes, {"out": out, "seeds": seeds, **settings}), source.path, source=source, progress=progress)
        return Sweep.open(out)

    def fit(
        self, log: Any, *, free: Sequence[Any] | None = None, measured: Mapping[str, Any] | None = None, limits: Mapping[str, Sequence[float]] | None = None,
        validate: Any = None, map: Mapping[str, str] | None = None, out: str | os.PathLike[str] | None = None, progress: bool = True, **options: Any,
    ) -> "Fitted":  # fmt: skip
        """Estimate the `free` params and any networks from a log: a DataFrame, a dict of columns, a path, or a list of these.

        `measured` says what each column shows, and `map` gives the log's own name for a column. The fitted problem
        is written to `out`, by default a new file under runs/. Options are flags of `dpgpd fit`.
        """
        names = {column: re.sub(r"[^A-Za-z0-9_]+", "_", column).strip("_") for column in measured or ()}  # as for "T [°C]"
        columns = {name: column for column, name in names.items() if name != column} | dict(map or {})
        keys = {
            "free": None if free is None else [_param_name(x) for x in ([free] if isinstance(free, str | Scalar) else free)],
            "measured": None if measured is None else {names[column]: formula(value) for column, value in measured.items()},
            "limits": None if limits is None else {name: formula(value) for name, value in limits.items()},
        }
        if len(set(names.values())) < len(names):
            raise InputError("two measured names differ only in their signs: give them plain names, and their columns with map=")
        table = Section("[fit]").set(keys)
        renamed = ",".join(f"{name}={column}" for name, column in columns.items()) or None
        with self._source(table if table.keys else None) as source, tempfile.TemporaryDirectory(prefix="dpgpd-") as folder:
            logs = [f"--{flag}={path}" for flag, given in (("log", log), ("validate", validate)) for path in log_files(given, Path(folder), flag, columns)]
            return Fitted(call("fit", [*logs, *flags(map=renamed, out=out or _new_fit_file(), **options)], source.path, source=source, progress=progress))


class ProblemFile(Solvable):
    """A problem file, or a built-in problem."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path) if os.path.exists(path) else os.fspath(path)

    def __repr__(self) -> str:
        return f"dpgpd.load({self.path!r})"

    @contextlib.contextmanager
    def _source(self, fit: Section | None = None) -> Iterator[Source]:
        if fit is None:
            yield Source(self.path)
            return
        # The copy lies beside the file, where the paths of its tables lead.
        original, text = Path(self.path), _text_of(self.path)
        if re.search(rb"^\s*\[fit\]", text, re.MULTILINE):
            raise InputError(f"{self.path} has a [fit] table of its own, so leave out free, measured and limits")
        with tempfile.NamedTemporaryFile(dir=original.parent, prefix=original.stem + "-", suffix=".toml", delete=False) as copy:
            copy.write(text + b"\n" + write([fit], [], None).text.removeprefix(HEADER).encode())
        try:
            yield Source(copy.name, copy_of=self.path)
        finally:
            os.remove(copy.name)


class Fitted(ProblemFile):
    """A problem with its estimates. It displays as the fit's summary, and `json` has every key of the result."""

    def __init__(self, json: dict[str, Any]) -> None:
        super().__init__(json["out"])
        self.json = json
        self.report = Path(json["page"]).absolute()
        self.params: dict[str, Any] = {name: np.array(found["value"], dtype=float)[()] for name, found in json["params"].items()}
        self.stderr: dict[str, Any] = {name: np.array(found["stderr"], dtype=float)[()] for name, found in json["params"].items()}

    def __repr__(self) -> str:
        return str(self.json["summary"]).rstrip()


def load(path: str | os.PathLike[str]) -> ProblemFile:
    """Open a problem file, or a built-in problem by its name."""
    problem = ProblemFile(path)
    if not os.path.isfile(problem.path):
        problem.check()  # the command knows its built-in problems, and words the error
    return problem


def _text_of(path: str) -> bytes:
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path}; a built-in problem cannot be saved or fitted")
    return Path(path).read_bytes()


def _param_name(param: Any) -> str:
    named = formula(param)
    if not isinstance(named, str) and not (isinstance(named, Scalar) and named.op == "name"):
        raise InputError("free takes params, their elements, or the names of these")
    return named if isinstance(named, str) else repr(named)


def _new_fit_file() -> Path:
    Path("runs").mkdir(exist_ok=True)
    number = 1
    while any(Path("runs").glob(f"fitted-{number}.*")):
        number += 1
    return Path("runs", f"fitted-{number}.toml")
