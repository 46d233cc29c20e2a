"""Hands frames and columns to the command as CSV logs."""

import csv
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError


def log_files(given: Any, folder: Path, stem: str, renamed: Mapping[str, str]) -> Iterator[str]:
    """The path of each log. `renamed` has the logs' own column for a name."""
    for number, log in enumerate(given if isinstance(given, list | tuple) else [] if given is None else [given], 1):
        if isinstance(log, str | os.PathLike):
            yield os.fspath(log)
            continue
        path = folder / f"{stem}-{number}.csv"
        if hasattr(log, "to_csv"):
            _with_index(log, renamed.get("episode", "episode"), renamed.get("time", "time")).to_csv(path, index=False)
        elif isinstance(log, Mapping):
            _write_columns(log, path)
        else:
            raise InputError(f"a log is a DataFrame, a dict of columns or a path, and not {type(log).__name__}")
        yield str(path)


def _with_index(frame: Any, episode: str, time: str) -> Any:
    """A frame whose columns say all that its index does: which rows make an experiment, and whether any is missing."""
    index, table = frame.index, frame.reset_index(drop=True)
    for name in {episode, time}.intersection(index.names).difference(table):
        table[name] = index.get_level_values(name)
    if index.nlevels > 1 and episode and episode not in table:
        table[episode] = index.droplevel(-1).factorize()[0]
    steps = index.get_level_values(-1)
    if time and time not in table and steps.dtype.kind in "mM":
        table[time] = steps
    elif time and time not in table and steps.dtype.kind in "iuf":
        joined = table[episode].to_numpy() if episode in table else np.zeros(len(table))
        gaps = np.diff(steps)[joined[1:] == joined[:-1]]
        if gaps.size and not (gaps.min() > 0 and gaps.max() < 1.5 * gaps.min()):
            raise InputError(
                "the frame's index does not rise evenly, so rows may be missing or out of order. Keep a lost reading as NaN, and pass "
                "experiments as a list of frames. If the rows do follow each other, pass frame.reset_index(drop=True)"
            )
    if time in table and table[time].dtype.kind == "m":
        table[time] = table[time].dt.total_seconds()
    return table


def _write_columns(log: Mapping[str, Any], path: Path) -> None:
    columns: dict[str, Any] = {}
    for name, values in log.items():
        array = np.asarray(values)
        columns.update({name: array.ravel()} if array.size == len(array) else {f"{name}[{i}]": column for i, column in enumerate(array.T)})
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError("a log's columns differ in length: " + ", ".join(f"{name} has {len(column)}" for name, column in columns.items()))
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*(column.tolist() for column in columns.values()))])
