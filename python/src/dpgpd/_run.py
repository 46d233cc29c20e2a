"""A trained policy, in its folder."""

import enum
import functools
import importlib.util
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from ._command import Interrupted, Source, call, flags
from ._errors import InputError
from ._results import Columns, Episodes, Floats, Review, Verdict


class InputStatus(enum.IntEnum):
    """Whether an observation is one that the verdict speaks of. OUTSIDE is past the range of the closed loop that was judged."""

    OK = 0
    OUTSIDE = 1
    NOT_A_NUMBER = 2


class Run(Verdict):
    """A folder that training wrote, with its verdict."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        super().__init__(call("show", [], path))

    def __repr__(self) -> str:
        if self.status != "unfinished":
            return super().__repr__()
        return f"{self.path} has not finished. It has the best policy so far, which is not certified; resume() goes on."

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_policy"}  # a module does not pickle

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def history(self) -> Columns:
        """The training's running estimates, with a row for each iteration. They certify nothing."""
        return Columns.read(self.path / "metrics.csv")

    @property
    def report(self) -> Path:
        """The page with the verdict, the curves and sample episodes."""
        if not (self.path / "report.html").exists():
            call("report", [], self)
        return self.path / "report.html"

    def predict(
        self, observation: npt.ArrayLike, memory: npt.ArrayLike | None = None, episode_start: npt.ArrayLike | None = None, deterministic: bool = True,
        *, state: npt.ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:  # fmt: skip
        """The action and the next memory, for one observation or a row for each of many.

        Pass the memory back at each step, and None at the start of an episode. The other arguments are
        Stable-Baselines3's: `state` is the memory, `episode_start` marks rows that start again, and every policy is deterministic.
        A row with a NaN or an infinity keeps its memory, and gets the safe action: the allowed values nearest 0.
        """
        inputs, policy = self._inputs(observation), self._policy
        first = np.broadcast_to(policy.start(1)[0], (*inputs.shape[:-1], policy.MEMORY))
        kept = state if memory is None else memory
        if kept is not None and episode_start is not None:
            kept = np.where(np.reshape(episode_start, (*inputs.shape[:-1], 1)), first, kept)
        action, after = policy.step(inputs, first if kept is None else kept)
        return action, after

    def input_status(self, observation: npt.ArrayLike) -> Any:
        """The InputStatus of one observation, or an array of their numbers for a row each of many."""
        statuses = self._policy.status(self._inputs(observation))
        return statuses if statuses.ndim else InputStatus(int(statuses))

    def _inputs(self, observation: npt.ArrayLike) -> Floats:
        inputs, policy = np.atleast_1d(np.asarray(observation, dtype=float)), self._policy
        if inputs.shape[-1] != policy.POLICY_INPUTS:
            raise InputError(f"an observation has {policy.POLICY_INPUTS} numbers, {', '.join(policy.names)}; this one has the shape {inputs.shape}")
        return inputs

    @functools.cached_property
    def _policy(self) -> Any:
        """The Python export, so that what is tried here is what is deployed."""
        with tempfile.TemporaryDirectory(prefix="dpgpd-") as folder:
            return load_export(self.export(Path(folder, "policy.py")), self.path / "policy.json")

    def evaluate(self, *, set: Mapping[str, Any] | None = None, episodes: int | None = None, seed: int | None = None, **options: Any) -> Verdict:
        """Judge the policy on new noise. `set` changes params, noises and bounds, and options are flags of `dpgpd eval`."""
        return Verdict(call("eval", flags(set=set, episodes=episodes, seed=seed, **options), self))

    def review(self, *, set: Mapping[str, Any] | None = None, episodes: int | None = None, seed: int | None = None, **options: Any) -> Review:
        """Find the policy's margins of noise, bias, gain, delay and params. Options are flags of `dpgpd review`."""
        return Review(call("review", flags(set=set, episodes=episodes, seed=seed, **options), self))

    def episodes(self, count: int = 64, *, set: Mapping[str, Any] | None = None, seed: int | None = None) -> Episodes:
        """Simulate episodes and keep every step."""
        return simulate(Source(str(self.path)), count, flags(set=set, seed=seed))

    def export(
        self, path: str | os.PathLike[str], *, name: str | None = None, precision: str | None = None, format: str | None = None, force: bool = False
    ) -> Path:
        """Write the controller as C, Python or ONNX, by the ending .h, .py or .onnx."""
        call("export", flags(out=os.path.abspath(path), name=name, precision=precision, format=format, force=force), self)
        return Path(path)

    def resume(self, *, progress: bool = True, **options: Any) -> "Run":
        """Go on with a training that was stopped. Options are flags of `dpgpd train --resume`."""
        resumed = train([f"--resume={self.path}", *flags(**options)], None, progress)
        self.json = resumed.json
        vars(self).pop("_policy", None)
        return self


def load_export(code: Path, stored: Path) -> Any:
    """A Python export as a module, with the `names` of its inputs from its policy.json."""
    spec = importlib.util.spec_from_file_location("policy", code)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module)["names"] = json.loads(stored.read_bytes())["inputs"]
    return module


def train(options: Sequence[str], source: Source | None, progress: bool, of: Callable[[str], Run] = Run) -> Run:
    """Train to the end, or until an interrupt, which returns the run with its best policy so far."""
    try:
        return of(call("train", options, *([source.path] if source else []), source=source, progress=progress)["run"])
    except Interrupted as stop:
        began = re.search(r"^training .* with \w+, in (.+)$", stop.said, re.MULTILINE)
        if not began or not Path(began[1], "policy.json").exists():
            raise
        run = of(began[1])
        if run.status == "unfinished":
            print(f"Interrupted: {run}", file=sys.stderr)
        return run


def simulate(source: Source, count: int, options: Sequence[str]) -> Episodes:
    with tempfile.TemporaryDirectory(prefix="dpgpd-") as folder:
        steps, totals = Path(folder, "steps.csv"), Path(folder, "episodes.csv")
        call("eval", [*options, *flags(episodes=count, save_steps=steps, every_episode=True, save_episodes=totals)], source.path, source=source)
        table = Columns.read(steps)
        del table["kind"]
        return Episodes.of(table, Columns.read(totals))


class Sweep(Columns):
    """A sweep's table, with a row for each point."""

    path: Path

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Sweep":
        """Read the folder of a sweep."""
        sweep = cls(Columns.read(Path(path, "sweep.csv"), text=("run", "state", "error", "status", "stop")))
        sweep.path = Path(path).absolute()
        return sweep

    def run(self, row: int) -> Run:
        """The run of one point."""
        return Run(self.path / self["run"][row])
