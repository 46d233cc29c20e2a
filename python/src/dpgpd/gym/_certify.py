"""Judges any policy on an environment."""

import os
from typing import Any

import numpy as np

from .._draws import normal
from .._errors import InputError
from .._problem import Problem
from .._results import Floats, Verdict
from .._run import Run
from ._bridge import bridge
from ._costs import Costs, Scorer, costs_of
from ._envs import COPIES, horizon_of, name_of, opened
from ._episodes import Policy
from ._judge import Judge


def certify(
    policy: Any, env: Any, *, costs: Costs | None = None, episodes: int | None = None, seed: int | None = None,
    horizon: int | None = None, copies: int = COPIES, **options: Any,
) -> Verdict:  # fmt: skip
    """Test whether a policy keeps its budgets, on episodes that depend only on the seed.

    The policy is a function of one observation, a Run or its folder, or an object with Stable-Baselines3's `predict`.
    One that keeps a state of its own needs a `reset()`, which is called at the start of each episode.
    `env`, `costs`, `horizon` and `copies` are as for `learn`. Options are flags of `dpgpd eval`, such as save_episodes.
    """
    policy = Run(policy) if isinstance(policy, str | os.PathLike) and not isinstance(policy, Run) else policy
    # Only a Run is known to keep all its state in the memory that it returns, so that its episodes can be interleaved.
    judge = Judge(env, Scorer(costs_of(costs)), copies if isinstance(policy, Run) else 1, _policy_of(policy))
    with opened(env, horizon) as (first,):
        problem = Problem(discount=1, horizon=horizon_of(first, horizon), name=name_of(first))
    # The command needs the budgets and a policy. This model promises nothing about any value, and no action moves it, so it is not shown.
    unknown = problem.state("unknown", init=0)
    problem.next(unknown, problem.noise("draw", normal(0, 1)))
    problem.action("unused")
    problem.policy(base=0)
    problem.maximize(unknown)
    for name, cost in judge.scorer.costs.items():
        cost.constrain(problem, name, unknown)
    with bridge(judge) as simulator:
        return problem.evaluate(simulator=simulator, episodes=episodes, seed=seed, **options)


def _policy_of(policy: Any) -> Policy:
    if isinstance(policy, Run):
        export = policy._policy  # with no safe action, which would hide a NaN from the verdict
        return lambda observations, rows, memory: export.step(policy._inputs(rows), export.start(len(rows)) if memory is None else memory, safe=False)
    if not (hasattr(policy, "predict") or callable(policy)):
        raise InputError(f"a policy is a function of an observation, a Run, or an object with predict, and not {policy!r}")

    def act(observations: list[Any], rows: Floats, memory: Any) -> tuple[Floats, Any]:
        if memory is None and hasattr(policy, "reset"):
            policy.reset()
        if hasattr(policy, "predict"):
            action, state = policy.predict(observations[0], state=memory and memory[0], episode_start=np.array([memory is None]), deterministic=True)
        else:
            action, state = policy(observations[0]), None
        return _row(action), [state]

    return act


def _row(action: Any) -> Floats:
    try:
        if not any(part is None for part in (action if isinstance(action, tuple) else [action])):  # NumPy would read None as NaN
            return np.asarray(action, dtype=float).reshape(1, -1)
    except (TypeError, ValueError):
        pass
    raise InputError(f"a policy must return only an action, and this one returned {action!r}")
