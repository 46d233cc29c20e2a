"""Trains on an environment as a black box."""

import contextlib
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np

from .._command import flags, training_flags
from .._errors import InputError
from .._run import Run, train
from .._solving import ProblemFile
from . import _black_box, _spaces
from ._bridge import bridge
from ._costs import Costs, Scorer, costs_of
from ._envs import COPIES, count_of, horizon_of, opened
from ._judge import Judge


class Learned(Run):
    """A run that knows its environment's spaces. `Learned(path, env)` opens one again."""

    def __init__(self, path: str | os.PathLike[str], env: Any, judge: Judge | None = None) -> None:
        super().__init__(path)
        self._judge, self._observation_space, self._action_space = judge, env.observation_space, env.action_space

    def predict(self, observation: Any, *args: Any, **keywords: Any) -> tuple[Any, Any]:
        """Like `Run.predict`, from an observation of the environment to an action that its `step` takes."""
        inputs = _spaces.flatten(self._observation_space, observation)
        chosen, memory = super().predict(inputs, *args, **keywords)
        actions = _spaces.actions(self._action_space, np.atleast_2d(chosen))
        return actions[0] if inputs.ndim == 1 else np.asarray(actions), memory

    def input_status(self, observation: Any) -> Any:
        """Like `Run.input_status`, for an observation of the environment."""
        return super().input_status(_spaces.flatten(self._observation_space, observation))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_judge": None}  # an environment may not pickle

    def resume(self, *, progress: bool = True, **options: Any) -> Run:
        """Go on from the logs so far, on the same environment."""
        if self._judge is None:
            raise InputError("this run was opened again, so go on with dpgpd.learn(env, costs=..., resume=run)")
        with bridge(self._judge) as simulator:
            return super().resume(progress=progress, simulator=simulator, **options)


def learn(
    env: Any, *, steps: int | None = None, costs: Costs | None = None, seed: int | None = None, horizon: int | None = None,
    terminates: bool | None = None, copies: int = COPIES, resume: str | os.PathLike[str] | None = None,
    set: Mapping[str, Any] | None = None, progress: bool = True, **settings: Any,
) -> Learned:  # fmt: skip
    """Learn a model of an environment, train a policy on it, and certify that on the environment.

    `env` is a Gymnasium or Safety-Gymnasium environment, its id, or a function that makes one. With the last two, `copies` run
    side by side. `costs` maps each name to a bound on that key of `info`, to a pair of a function and its bound, or to a Cost.
    The policy maximizes the sum of rewards over `horizon` steps, by default the environment's time limit.

    `steps` bounds the steps that are learned from; `simulator_episodes` bounds the further episodes that choose and certify the policy.
    The first steps show whether episodes can terminate, unless `terminates` says. `resume` names a run to go on with.
    The other keywords are those of `Problem.train`, and once there is a policy an interrupt returns the unfinished run.
    """
    steps = None if steps is None else count_of("steps", steps)
    judge = Judge(env, Scorer(costs_of(costs)), copies)
    options = training_flags(set, {"seed": seed, "simulator_steps": steps, **settings})
    with opened(env, horizon) as (first,):
        horizon = horizon_of(first, horizon)
        if resume is None:
            if steps is not None and steps < horizon:
                raise InputError(f"steps must allow one episode, which has {horizon}")
            _black_box.check(first, judge.scorer)
            judge.explored = _black_box.probe(first, judge.scorer, horizon, steps or max(min(100 * horizon, 200_000), horizon), seed or 0)
            box = _black_box.BlackBox(first, judge.scorer, horizon, judge.explored, terminates)
            judge.watch = box.watch
        else:
            _check_resumed(resume, judge.scorer, horizon)
    with bridge(judge) as simulator, box.source() if resume is None else contextlib.nullcontext() as source:
        options += flags(simulator=simulator, resume=resume)
        return cast(Learned, train(options, source, progress, lambda path: Learned(path, first, judge)))


def _check_resumed(run: str | os.PathLike[str], scorer: Scorer, horizon: int) -> None:
    """The command sees only the simulator's rows, and so cannot tell that these have changed."""
    Run(run)  # words the error for a folder that is no run
    with contextlib.redirect_stderr(io.StringIO()):  # it warns that the network is not fitted
        stored = ProblemFile(Path(run, "problem.toml")).check()
    kept = {c["name"]: (c["over"], c.get("at_most"), c.get("at_least")) for c in stored["constraints"]}
    if stored["horizon"] != horizon or kept != {name: (cost.over, cost.at_most, cost.at_least) for name, cost in scorer.costs.items()}:
        raise InputError(f"resume needs the horizon and the costs that the run began with, which are in {Path(run, 'problem.toml')}")
