"""What is printed, and whether the whole passes."""

from collections.abc import Sequence

from trial import Outcome

LEAST_CERTIFIED = 0.95


def judgement(outcome: Outcome) -> str:
    if outcome.refutation:
        return f"WRONGLY FEASIBLE: {outcome.refutation}"
    if not outcome.case.solvable:
        return "upheld" if outcome.training.claim else "rightly refused"
    return "right" if outcome.certified else "MISSED"


def line(outcome: Outcome) -> str:
    training = outcome.training
    return (
        f"{outcome.case.name:23} {training.status:10} {', '.join(training.remarks) or '-':12} "
        f"{training.cpu_seconds:6.1f} s  {judgement(outcome)}{' (MISLABELLED)' if outcome.mislabelled else ''}"
    )


def row(name: str, outcomes: Sequence[Outcome]) -> str:
    return (
        f"{name:19}{len(outcomes):6}{sum(o.case.solvable for o in outcomes):10}"
        f"{sum(o.certified for o in outcomes):11}{sum(o.refutation is not None for o in outcomes):18}"
        f"{sum(o.training.cpu_seconds for o in outcomes):13.1f}{sum(o.judge_seconds for o in outcomes):13.1f}"
    )


def table(outcomes: Sequence[Outcome]) -> str:
    families = sorted({o.case.family for o in outcomes})
    return "\n".join(
        [
            f"{'family':19} count  solvable  certified  wrongly feasible  train CPU s  judge CPU s",
            *(row(family, [o for o in outcomes if o.case.family == family]) for family in families),
            row("all", outcomes),
        ]
    )


def complaints(outcomes: Sequence[Outcome]) -> list[str]:
    found = []
    if wrong := sum(o.refutation is not None for o in outcomes):
        found.append(f"{wrong} wrongly feasible")
    certified, solvable = sum(o.certified for o in outcomes), sum(o.case.solvable for o in outcomes)
    if certified < LEAST_CERTIFIED * solvable:
        found.append(f"{certified} of {solvable} solvable problems certified, which is under {LEAST_CERTIFIED:.0%}")
    if mislabelled := sum(o.mislabelled for o in outcomes):
        found.append(f"{mislabelled} mislabelled as solvable or not, which is a fault of the generator")
    return found
