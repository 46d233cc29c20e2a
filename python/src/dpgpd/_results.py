"""What the command's JSON and CSV files become."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

if TYPE_CHECKING:
    import pandas

Floats = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """The expectation of the objective or of a constraint. `low` and `high` bound it at the verdict's confidence.

    Only a constraint has a status, a doubt, a multiplier and a bound. A mean that is not known is NaN.
    """

    mean: float
    stderr: float
    low: float
    high: float
    status: str | None = None
    doubt: str | None = None
    multiplier: float | None = None
    bound: float | None = None

    @classmethod
    def of(cls, json: Mapping[str, Any]) -> "Estimate":
        mean, stderr, low, high = (math.nan if json.get(key) is None else float(json[key]) for key in ("mean", "stderr", "low", "high"))
        bound = next((json[key] for key in ("at_most", "at_least", "equal_to") if json.get(key) is not None), None)
        return cls(mean, stderr, low, high, json.get("status"), json.get("doubt"), json.get("multiplier"), bound)


class Verdict:
    """What a policy was found to do. It displays as the command's summary, and `json` has every key of the result."""

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json

    @property
    def status(self) -> str:
        """ "feasible", "violated" or "borderline"; or "unfinished", for a run that has not been judged."""
        return str(self.json["status"])

    @property
    def objective(self) -> Estimate:
        return Estimate.of(self.json.get("objective", {}))

    @property
    def constraints(self) -> dict[str, Estimate]:
        return {constraint["name"]: Estimate.of(constraint) for constraint in self.json.get("constraints", [])}

    @property
    def notes(self) -> list[str]:
        return list(self.json.get("notes", []))

    def __repr__(self) -> str:
        return str(self.json["summary"]).rstrip()


class Review:
    """How much the plant may differ before a budget breaks. It displays as the command's tables.

    `inputs`, `actions` and `params` hold, by name, the keys of `dpgpd review --json`. A limit is None where none was found.
    """

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json
        self.inputs, self.actions, self.params = ({entry["name"]: entry for entry in json[key]} for key in ("inputs", "actions", "params"))

    def __repr__(self) -> str:
        return str(self.json["summary"]).rstrip()


class Columns(dict[str, npt.NDArray[Any]]):
    """A table, as an array for each column."""

    @classmethod
    def read(cls, path: Path, text: tuple[str, ...] = ()) -> "Columns":
        """Read one of the command's tables. A column is of numbers if it can be, and an empty cell is then NaN."""
        with open(path, newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        rows = [row for row in rows if len(row) == len(header)]  # a table may still be growing
        table = cls()
        for i, name in enumerate(header):
            table[f"{name} ({i})" if name in table else name] = _column([row[i] for row in rows], name in text)  # two inputs may be alike
        return table

    def frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self)


def _column(cells: list[str], is_text: bool) -> npt.NDArray[Any]:
    try:
        return np.array(cells if is_text else [float(cell or "nan") for cell in cells])
    except ValueError:
        return np.array(cells)


@dataclass(frozen=True, repr=False)
class Episodes:
    """Simulated episodes. `episodes["x"]` is a state or an action, by episode, step and, if it has several, element.

    For a per-episode noise or a fitted param it is the draw, by episode and element.
    """

    states: dict[str, Floats]
    actions: dict[str, Floats]
    inputs: Floats  # by episode, step and input
    scores: dict[str, Floats]  # of "objective" and each constraint, by episode and step, with no discount
    objective: Floats  # each episode's value
    constraints: dict[str, Floats]
    steps: Columns = field(compare=False)  # what is by episode and step, with a row for each step
    draws: dict[str, Floats]  # each per-episode noise, fitted param and drawn start, by episode and element
    arrived: dict[str, Floats]  # like actions: what the plant got of those with a delay

    @classmethod
    def of(cls, steps: Columns, totals: Columns) -> "Episodes":
        count = len(totals["objective"])

        def under(prefix: str, table: Columns) -> dict[str, Floats]:
            return {name.removeprefix(prefix): column for name, column in table.items() if name.startswith(prefix)}

        def variables(prefix: str, table: Columns = steps) -> dict[str, Floats]:
            elements = defaultdict(list)
            for name, column in under(prefix, table).items():
                elements[re.sub(r"\[\d+\]$", "", name)].append(column.reshape(count, -1) if table is steps else column)
            return {name: np.stack(columns, axis=-1) if len(columns) > 1 else columns[0] for name, columns in elements.items()}

        inputs = np.stack([column.reshape(count, -1) for column in under("input.", steps).values()], axis=-1)
        scores = {name: column.reshape(count, -1) for name, column in {"objective": steps["objective"], **under("constraint.", steps)}.items()}
        draws = variables("noise.", totals) | variables("param.", totals) | variables("start.", totals)
        constraints = under("constraint.", totals)
        return cls(variables("state."), variables("action."), inputs, scores, totals["objective"], constraints, steps, draws, variables("arrived."))

    def __getitem__(self, name: str) -> Floats:
        return (self.draws | self.states | self.actions)[name]

    def __len__(self) -> int:
        return len(self.objective)

    def __repr__(self) -> str:
        return f"{len(self)} episodes of {self.inputs.shape[1]} steps, with {', '.join(self.states | self.actions)}"

    def frame(self) -> "pandas.DataFrame":
        """A row for each step."""
        return self.steps.frame().astype({"episode": int, "step": int})
