"""Lets the command reach an environment that lives in this process, through _relay.py."""

import contextlib
import contextvars
import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

from .._errors import Error
from ._costs import Cost, Costs, Scorer, Source, costs_of
from ._envs import COPIES
from ._judge import Judge


def simulator(env: Any, *, costs: Costs | None = None, objective: Source | Cost = "reward", copies: int = COPIES) -> AbstractContextManager[str]:
    """Give an environment to a stated problem, as the `simulator=` of `train` or `evaluate`.

        with dpgpd.gym.simulator("CartPole-v1", costs={"fell": Cost("terminated", over="ever")}) as simulator:
            run = problem.train(simulator=simulator)

    The policy's inputs are the observation, in order. `costs` has a key, a function or a Cost for each constraint,
    with the same `over` as the problem. The bounds, the horizon and the discount are the problem's.
    """
    return bridge(Judge(env, Scorer(costs_of(costs), objective), copies))


@contextlib.contextmanager
def bridge(judge: Judge) -> Iterator[str]:
    """A shell command that the judge answers, from a thread. What the judge raises is raised here, in place of the command's error."""
    key = os.urandom(32)
    # The default address is a socket in a private folder, or on Windows a named pipe.
    with Listener(authkey=key) as listener, tempfile.TemporaryDirectory(prefix="dpgpd-") as folder:
        secret = Path(folder, "relay.json")
        secret.write_text(json.dumps([listener.address, key.hex()]), encoding="utf-8")
        line = [sys.executable, "-I", "-S", str(Path(__file__).with_name("_relay.py")), str(secret)]
        server = _Server(listener, judge)
        thread = threading.Thread(target=contextvars.copy_context().run, args=[server.run], name="dpgpd.gym", daemon=True)
        thread.start()
        try:
            yield subprocess.list2cmdline(line) if os.name == "nt" else shlex.join(line)
        except Error:
            if server.failure is None:
                raise
            raise server.failure from server.failure.__cause__ or server.failure.__context__
        finally:
            with Client(listener.address, authkey=key) as connection:
                connection.send(None)
            thread.join()


class _Gone(BaseException):
    """The command has stopped its simulator."""


class _Server:
    def __init__(self, listener: Listener, judge: Judge) -> None:
        self.listener, self.judge = listener, judge
        self.failure: BaseException | None = None  # of the latest call

    def run(self) -> None:
        while True:
            with contextlib.suppress(_Gone, EOFError, OSError, AuthenticationError), self.listener.accept() as connection:
                if (request := connection.recv()) is None:
                    return
                self._answer(request, connection)

    def _answer(self, request: dict[str, str], connection: Any) -> None:
        self.failure = None
        try:
            self.judge.answer(request, functools.partial(_send, connection), _Watch(connection))
        except _Gone:
            raise
        except BaseException as error:  # noqa: BLE001 (it is raised again in the caller's thread)
            self.failure = error
        connection.send(int(self.failure is not None))


def _send(connection: Any, line: str) -> None:
    try:
        connection.send(line)
    except OSError:  # which must not pass for one of the environment's
        raise _Gone from None


class _Watch:
    """Ends an episode soon after the relay has gone, as it does on an interrupt or a timeout."""

    def __init__(self, connection: Any) -> None:
        self.connection, self.due = connection, 0.0

    def __call__(self) -> None:
        if time.monotonic() < self.due:
            return
        self.due = time.monotonic() + 0.05
        with contextlib.suppress(OSError):
            if not self.connection.poll():  # the relay sends nothing more, so only its end can be read
                return
        raise _Gone
