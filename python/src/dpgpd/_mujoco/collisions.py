"""Which geoms may touch. Contacts with planes are translated, and no other is left out in silence."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import mujoco
import numpy as np

from .._errors import InputError
from .options import described, has_constraints, is_enabled, listing, name_of
from .rollouts import collide, random_poses, touching, transitions

Pair = tuple[int, int]

_MOST_PLANES = 31  # each has a bit of contype in the self-check
_POSES = 3000
_RARELY = 0.25  # of steps. A robot that has fallen over folds onto itself in fewer
_NEAR_HOME = 0.05


def floor_pairs(model: Any, floor_geoms: Sequence[str | int] | None) -> list[Pair]:
    """Each plane, with each of these geoms that may touch it."""
    pairs = [(a, b) for pair in _allowed_pairs(model) for a, b in (pair, pair[::-1]) if _is_plane(model, a)]
    if floor_geoms is not None:
        geoms = {geom: name_of(model, "geom", geom) or geom for _, geom in pairs}
        if unknown := [name for name in floor_geoms if name not in geoms and name not in geoms.values()]:
            raise InputError(f"floor_geoms has {unknown[0]!r}, and the geoms that collide with a plane are {list(geoms.values())}")
        pairs = [(plane, geom) for plane, geom in pairs if geom in floor_geoms or geoms[geom] in floor_geoms]
    return pairs


def keep_only(model: Any, pairs: Sequence[Pair]) -> None:
    """Change a model so that only these planes and geoms collide."""
    planes = sorted({plane for plane, _ in pairs})
    if len(planes) > _MOST_PLANES:
        raise InputError(f"from_mujoco takes at most {_MOST_PLANES} planes, and the model has {len(planes)}")
    model.geom_contype = model.geom_conaffinity = 0
    for plane, geom in pairs:
        bit = 1 << planes.index(plane)
        model.geom_contype[plane] = bit
        model.geom_conaffinity[geom] |= bit
    for field in ("contype", "conaffinity"):
        np.bitwise_or.at(getattr(model, f"body_{field}"), model.geom_bodyid, getattr(model, f"geom_{field}"))


def judge_other_collisions(model: Any, frame_skip: int) -> list[str]:
    """Refuse a model that needs contacts with anything but a plane. Returns warnings of those that it may need.

    A separate object or an obstacle is there to be touched, so one pose in which it is touched refuses it.
    A tree that touches itself is refused only if that is part of its ordinary motion.
    """
    pairs = {pair for pair in _allowed_pairs(model) if not any(_is_plane(model, geom) for geom in pair)}
    if not pairs:
        return []
    trees = model.body_treeid[model.geom_bodyid]
    apart = {(a, b) for a, b in pairs if trees[a] != trees[b]}
    steps = [step.touching & pairs for step in transitions(model, frame_skip, spread=_NEAR_HOME)]
    in_motion = Counter(pair for step in steps for pair in step)
    share = sum(map(bool, steps)) / max(len(steps), 1)
    possible = [pair for pair, _ in in_motion.most_common()] + sorted(_touching_in_random_poses(model) & pairs)

    advice = "Pass ignore_collisions=True to let them pass through each other"
    if needed := [pair for pair in possible if pair in apart] or list(in_motion) * (share > _RARELY):
        raise InputError(f"from_mujoco supports contacts only with planes, and in this model {_touches(model, needed, 'touches')}. {advice}")
    if not possible and not apart:
        return []
    how_often = f"in {share:.1%} of the steps" if share else "in no step"
    warning = (
        f"from_mujoco leaves out contacts that are not with a plane, and {_touches(model, possible + sorted(apart), 'may touch')}. "
        f"Under random controls that happened {how_often}. {advice} without this warning"
    )
    return [warning]


def _touches(model: Any, pairs: Iterable[Pair], verb: str) -> str:
    return listing(f"{described(model, 'geom', a)} {verb} {described(model, 'geom', b)}" for a, b in pairs)


def _is_plane(model: Any, geom: int) -> bool:
    return bool(model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE)


def _touching_in_random_poses(model: Any) -> set[Pair]:
    data, found = mujoco.MjData(model), set()
    for qpos in random_poses(model, np.random.default_rng(0), _POSES):
        collide(model, data, qpos)
        found |= touching(data)
    return found


def _allowed_pairs(model: Any) -> list[Pair]:
    """Those that pass MuJoCo's filters."""
    if not has_constraints(model, "CONTACT"):
        return []
    types, affinities, bodies = model.geom_contype.tolist(), model.geom_conaffinity.tolist(), model.geom_bodyid.tolist()
    welds, parents = model.body_weldid.tolist(), model.body_weldid[model.body_parentid[model.body_weldid]].tolist()
    excluded, spares_parents = set(model.exclude_signature.tolist()), is_enabled(model, "FILTERPARENT")

    def may_touch(a: int, b: int) -> bool:
        is_family = welds[a] and welds[b] and (parents[a] == welds[b] or parents[b] == welds[a])
        return welds[a] != welds[b] and not (is_family and spares_parents) and (min(a, b) << 16) + max(a, b) not in excluded

    colliding = [geom for geom in range(model.ngeom) if types[geom] | affinities[geom]]
    return [(a, b) for a, b in itertools.combinations(colliding, 2) if types[a] & affinities[b] | types[b] & affinities[a] and may_touch(bodies[a], bodies[b])]
