"""Opens what a user gives as an environment: the object itself, an id, or a function that makes one."""

import contextlib
import importlib
import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from . import _spaces

COPIES = 16  # a call of the policy costs more than most steps, so environments share it


@dataclass(frozen=True)
class Registered:
    id: str
    safety: bool = False

    def make(self, horizon: int | None) -> Any:
        library = importlib.import_module("gymnasium")
        if self.safety or self.id.startswith("Safety") and importlib.util.find_spec("safety_gymnasium"):
            safety = importlib.import_module("safety_gymnasium")  # which registers its ids
            library = library if "Gymnasium-" in self.id else safety  # those versions return five values
        env = library.make(self.id, max_episode_steps=horizon and count_of("horizon", horizon))
        if horizon and hasattr(getattr(env.unwrapped, "task", None), "num_steps"):  # Safety-Gymnasium's tasks count the steps too
            env.unwrapped.task.num_steps = horizon
        return env


@contextlib.contextmanager
def opened(given: Any, horizon: int | None, copies: int = 1) -> Iterator[list[Any]]:
    """Copies that are closed afterwards, or else the user's own object, which is never copied or closed."""
    if hasattr(given, "step") and not isinstance(given, type):
        yield [_checked(given)]
        return
    if isinstance(given, str):
        given = Registered(given)
    if not (isinstance(given, Registered) or callable(given)):
        raise InputError(f"an environment is a Gymnasium one, its id, or a function that makes one, and not {given!r}")
    with contextlib.ExitStack() as stack:
        envs: list[Any] = []
        for _ in range(max(copies, 1)):
            env = _checked(given.make(horizon) if isinstance(given, Registered) else given())
            if envs and getattr(env, "unwrapped", env) is getattr(envs[0], "unwrapped", envs[0]):
                raise InputError("the function must make a new environment at each call. If there is only one, pass that")
            envs.append(env)
            if hasattr(env, "close"):
                stack.callback(env.close)
        yield envs


def _checked(env: Any) -> Any:
    if hasattr(env, "num_envs"):
        raise InputError("a vector environment is not supported: pass one environment, or an id or a function from which dpgpd makes its own copies")
    _spaces.check(env)
    return env


def horizon_of(env: Any, given: int | None) -> int:
    """The given horizon, or else the environment's time limit."""
    if given is not None:
        return count_of("horizon", given)
    limits, layer = [], env
    while layer is not None:  # a TimeLimit that was put on by hand may be in no spec
        limits.append(getattr(layer, "__dict__", {}).get("_max_episode_steps"))
        layer = getattr(layer, "__dict__", {}).get("env")
    found = min(filter(None, limits), default=getattr(getattr(env, "spec", None), "max_episode_steps", None))
    if found is None:
        raise InputError("the environment has no time limit, so say how many steps an episode may take, with horizon=")
    return int(found)


def count_of(keyword: str, value: Any) -> int:
    if isinstance(value, str) or not (value >= 1 and float(value).is_integer()):
        raise InputError(f"{keyword} is a whole number from 1, and not {value!r}")
    return int(value)


def name_of(env: Any) -> str:
    name = getattr(getattr(env, "spec", None), "id", None) or type(getattr(env, "unwrapped", env)).__name__
    return re.sub(r"[^A-Za-z0-9_-]", "-", name)
