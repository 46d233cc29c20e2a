"""What a model's options switch on, and the names of its elements."""

from collections.abc import Iterable
from typing import Any

import mujoco

_MOST_LISTED = 8


def is_enabled(model: Any, feature: str) -> bool:
    """Older versions of MuJoCo have one flag for springs and dampers."""
    flags = mujoco.mjtDisableBit
    flag = getattr(flags, f"mjDSBL_{feature}", None)
    return not model.opt.disableflags & int(flags.mjDSBL_PASSIVE if flag is None else flag)


def has_constraints(model: Any, kind: str) -> bool:
    return is_enabled(model, "CONSTRAINT") and is_enabled(model, kind)


def has_passive_forces(model: Any) -> bool:
    return is_enabled(model, "SPRING") or is_enabled(model, "DAMPER")


def has_fluid(model: Any) -> bool:
    return has_passive_forces(model) and (model.opt.density > 0 or model.opt.viscosity > 0)


def name_of(model: Any, kind: str, number: int) -> str | None:
    return mujoco.mj_id2name(model, mujoco.mju_str2Type(kind), number) or None


def described(model: Any, kind: str, number: int) -> str:
    """An element as a message names it."""
    if name := name_of(model, kind, number):
        return f'{kind} "{name}"'
    owners = {"geom": model.geom_bodyid, "joint": model.jnt_bodyid}
    return f"{kind} {number}" + (f" of {described(model, 'body', owners[kind][number])}" if kind in owners else "")


def listing(items: Iterable[str], separator: str = ", ") -> str:
    distinct = list(dict.fromkeys(items))
    return separator.join(distinct[:_MOST_LISTED] + [f"and {len(distinct) - _MOST_LISTED} more"] * (len(distinct) > _MOST_LISTED))
