"""Answers one call of the command's simulator, whose protocol is in docs/simulators.md."""

import contextlib
import csv
import itertools
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._errors import InputError
from .._results import Floats
from .._run import load_export
from ._costs import Scorer
from ._envs import COPIES, opened
from ._episodes import Episode, Policy, exploring, play


@dataclass
class Judge:
    env: Any  # as the user gave it
    scorer: Scorer
    copies: int = COPIES
    policy: Policy | None = None  # in place of the command's
    explored: list[Episode] = field(default_factory=list)  # played already, and handed over as the first that explore
    watch: Callable[[Episode], None] = lambda episode: None

    def answer(self, request: Mapping[str, str], write: Callable[[str], Any], heed: Callable[[], None] = lambda: None) -> None:
        """Write the lines of the table, and the log if one is asked for. heed is called before each step, and may raise."""
        horizon, discount = int(request["DPGPD_HORIZON"]), float(request["DPGPD_DISCOUNT"])
        with open(request["DPGPD_LOG"], "w", newline="", encoding="utf-8") if "DPGPD_LOG" in request else contextlib.nullcontext() as log:
            write(",".join([*self.scorer.signals, "episode.fingerprint"]) + "\n")
            if log:
                csv.writer(log, lineterminator="\n").writerow(self._log_header(request))
            for number, episode in enumerate(self._episodes(request, heed)):
                self.watch(episode)
                if log:
                    self._log(log, number, episode)
                fingerprint = zlib.crc32(episode.observations.tobytes())
                write(",".join(map(repr, [*self.scorer.totals(episode.values, horizon, discount), fingerprint])) + "\n")
        self.scorer.check_keys()

    def _episodes(self, request: Mapping[str, str], heed: Callable[[], None]) -> Iterator[Episode]:
        count, seed, horizon = (int(request[f"DPGPD_{key}"]) for key in ("EPISODES", "SEED", "HORIZON"))
        deviation = float(request.get("DPGPD_EXPLORE", 0))
        while deviation and self.explored and count:
            count -= 1
            yield self.explored.pop(0)
        if not count:
            return
        with opened(self.env, horizon, min(self.copies, count)) as envs:
            policy = self.policy or _exported(request["DPGPD_POLICY"])
            if "DPGPD_LOG" in request:
                random = np.random.default_rng([seed, 1])  # the seed alone would repeat the first episode's numbers
                policy = exploring(policy, envs[0].action_space, deviation, random)

            def heeding(observations: list[Any], rows: Floats, memory: Any) -> tuple[Floats, Any]:
                heed()
                return policy(observations, rows, memory)

            # With a seed for each episode, neither the policy nor the number of copies changes how any starts.
            for done in range(0, count, len(envs)):
                yield from play(envs, range(seed + done, seed + min(done + len(envs), count)), heeding, self.scorer, horizon)

    def _logged(self) -> list[str]:
        return [name for name in self.scorer.names if name != "objective" or self.scorer.signals[name].value != "reward"]

    def _log_header(self, request: Mapping[str, str]) -> list[str]:
        names = json.loads(Path(request["DPGPD_POLICY"], "policy.json").read_bytes())
        inputs, others = names["inputs"], names["actions"] + self._logged()
        # A policy names its inputs by their formulas, so [fit] may have other names for them.
        measured = request.get("DPGPD_MEASURED", "").split(",")
        unknown = list(itertools.takewhile(lambda name: name and name not in inputs + others, measured))
        return ["episode", *(unknown if len(unknown) == len(inputs) else inputs), *others]

    def _log(self, log: IO[str], number: int, episode: Episode) -> None:
        columns = [episode.values[:, self.scorer.names.index(name)] for name in self._logged()]
        events = [name for name, cost in self.scorer.signals.items() if cost.over == "ever"]
        columns = [column != 0 if name in events else column for name, column in zip(self._logged(), columns)]
        rows, inputs = np.column_stack([episode.observations[:-1], episode.actions, *columns]), episode.observations.shape[1]
        step = str(number) + ",%.9g" * rows.shape[1] + "\n"
        last = str(number) + ",%.9g" * inputs + "," * (rows.shape[1] - inputs) + "\n"
        log.write((step * len(rows) + last) % (*rows.ravel().tolist(), *episode.observations[-1]))
        log.flush()  # the command keeps the log of a call that it stops


def _exported(folder: str) -> Policy:
    export = load_export(Path(folder, "policy.py"), Path(folder, "policy.json"))

    def act(observations: list[Any], rows: Floats, memory: Any) -> tuple[Floats, Any]:
        if rows.shape[1] != export.POLICY_INPUTS:
            raise InputError(f"the policy has {export.POLICY_INPUTS} inputs, and an observation has {rows.shape[1]} numbers")
        chosen, memory = export.step(rows, export.start(len(rows)) if memory is None else memory)
        return chosen, memory

    return act
