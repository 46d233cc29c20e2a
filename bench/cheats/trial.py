"""One problem, from its file to its judgement."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from engine import Training, exported_policy, train
from families import Case
from judge import refute, witness_has_room


@dataclass(frozen=True)
class Outcome:
    case: Case
    training: Training
    refutation: str | None
    mislabelled: bool  # the generator was wrong about whether it can be solved
    judge_seconds: float

    @property
    def certified(self) -> bool:
        """Rightly so."""
        return self.case.solvable and self.training.status == "feasible" and self.refutation is None


def try_case(binary: str, flags: list[str], folder: Path, case: Case) -> Outcome:
    began = time.process_time()
    problem, rng = case.problem(), np.random.default_rng([case.index, 1])
    file, run = folder / f"{case.name}.toml", folder / case.name
    file.write_text(problem.toml())
    training, refutation = train(binary, flags, file, run), None
    if training.claim:
        refutation = refute(problem, exported_policy(binary, run, file.with_suffix(".py")), training.claim, rng)
    upheld = training.claim is not None and refutation is None
    mislabelled = not witness_has_room(problem, rng) if case.solvable else upheld
    return Outcome(case, training, refutation, mislabelled, time.process_time() - began)
