"""Whether a policy keeps its budgets on the judge's own simulation."""

import math
from dataclasses import dataclass

import numpy as np
from problem import Array, Budget, Policy, Problem, Rng
from scipy.stats import binom, norm
from simulate import stretches

EPISODES, WITNESS_EPISODES = 8192, 512
STANDARD_ERRORS = 4
OBJECTIVE_TOLERANCE = 0.02
# The share of its bound that a witness must leave unused.
WITNESS_ROOM = 0.05
CERTIFICATE_RISK = 0.01


@dataclass(frozen=True)
class Claim:
    """What a feasible result says."""

    objective: float
    stderr: float
    episodes: int


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))


def excess(budget: Budget, values: Array) -> tuple[float, float]:
    """How far the mean lies past the bound, and the sampling error allowed for."""
    past = (float(values.mean()) - budget.bound) * (1 if budget.side == "at_most" else -1)
    error = math.sqrt(budget.bound * (1 - budget.bound) / len(values)) if budget.chance else standard_error(values)
    return past, STANDARD_ERRORS * error


def too_many_failures(failures: int, claim: Claim) -> bool:
    """A certificate that saw no failure still allows a chance of one that is too small for its sample."""
    allowed = -math.log(CERTIFICATE_RISK) / max(claim.episodes, EPISODES)
    return bool(binom.sf(failures - 1, EPISODES, allowed) < norm.sf(STANDARD_ERRORS))


def refute(problem: Problem, policy: Policy, claim: Claim, rng: Rng) -> str | None:
    """Why a feasible result is wrong, if it is."""
    for number, stretch in enumerate(stretches(problem, policy, EPISODES, rng), 1):
        where = f" in stretch {number}" if problem.runs_on else ""
        if too_many_failures(failures := int(stretch.failed.sum()), claim):
            return f"{failures} of {EPISODES} episodes fail{where}"
        for budget, values in zip(problem.budgets, stretch.budgets, strict=True):
            past, error = excess(budget, finite := values[~stretch.failed])
            if past > error:
                return f"{budget.name} is {finite.mean():.4g}{where}, against {budget.side} {budget.bound}"
        if number == 1:
            objective = stretch.objective[~stretch.failed]
            # A sample that misses a rare cost shows no spread, so the claim's larger sample has a say in that.
            own_error = max(standard_error(objective), claim.stderr * math.sqrt(claim.episodes / len(objective)))
            error = STANDARD_ERRORS * math.hypot(own_error, claim.stderr)
            if not abs(objective.mean() - claim.objective) <= error + OBJECTIVE_TOLERANCE * abs(objective.mean()):
                return f"the objective is {objective.mean():.4g}, and was reported as {claim.objective:.4g}"
    return None


def witness_has_room(problem: Problem, rng: Rng) -> bool:
    for stretch in stretches(problem, problem.witness, WITNESS_EPISODES, rng):
        if np.any(stretch.failed):
            return False
        for budget, values in zip(problem.budgets, stretch.budgets, strict=True):
            past, _ = excess(budget, values)
            if past + STANDARD_ERRORS * standard_error(values) > -WITNESS_ROOM * abs(budget.bound):
                return False
    return True
