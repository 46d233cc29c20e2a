"""Seeded rollouts in MuJoCo itself, under random controls."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

_ROLLOUTS = 24
_SECONDS = 1.0
_STEPS = (20, 60)  # the fewest and the most in a rollout
_RUNAWAY_SPEED = 1e4


@dataclass(frozen=True)
class Transition:
    before: Any  # qpos, then qvel
    ctrl: Any
    after: Any
    at_limit: bool
    touching: set[tuple[int, int]]


def touching(data: Any) -> set[tuple[int, int]]:
    """The pairs of geoms that are within their margin, each with the lower number first."""
    if not data.ncon:
        return set()
    contacts = data.contact
    return {(min(pair), max(pair)) for pair in contacts.geom[contacts.dist < contacts.includemargin].tolist()}


def collide(model: Any, data: Any, qpos: Any) -> None:
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)


def random_poses(model: Any, rng: np.random.Generator, count: int) -> Any:
    span = np.where(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value, np.pi, model.stat.extent)
    low, high = np.where(model.jnt_limited, model.jnt_range.T, [model.qpos0 - span, model.qpos0 + span])
    return rng.uniform(low, high, (count, model.nq))


def transitions(model: Any, frame_skip: int, *, spread: float) -> list[Transition]:
    """Rollouts start at qpos0 or a keyframe, moved towards a random pose by up to the share `spread`."""
    rng, data, found = np.random.default_rng(0), mujoco.MjData(model), []
    homes = [model.qpos0, *model.key_qpos]
    low, high = np.where(model.actuator_ctrllimited, model.actuator_ctrlrange.T, [[-1], [1]])
    steps = int(np.clip(_SECONDS / (model.opt.timestep * frame_skip), *_STEPS))
    with _quietly():
        for rollout, pose in enumerate(random_poses(model, rng, _ROLLOUTS)):
            mujoco.mj_resetData(model, data)
            home = homes[rollout % len(homes)]
            _start(model, data, home, spread * rng.uniform() * (pose - home))
            data.qvel = rng.normal(0, 0.1, model.nv)
            effort, held = rng.uniform(0.3, 1.5), rng.integers(1, 16)  # an effort above 1 tries the clamps
            for step in range(steps):
                if step % held == 0:
                    data.ctrl = (low + high) / 2 + effort * (high - low) / 2 * rng.uniform(-1, 1, model.nu)
                before = np.concatenate([data.qpos, data.qvel])
                mujoco.mj_step(model, data, frame_skip)
                if data.warning.number.any() or not abs(data.qvel).max() < _RUNAWAY_SPEED:
                    break
                found.append(Transition(before, data.ctrl.copy(), np.concatenate([data.qpos, data.qvel]), data.nl > 0, touching(data)))
    return found


def _start(model: Any, data: Any, home: Any, away: Any) -> None:
    """Go as far from home as sinks no geom deeper than it is there."""
    collide(model, data, home)
    deepest = data.contact.dist.min(initial=0)
    for share in (1, 0.5, 0.25, 0.1, 0):
        collide(model, data, home + share * away)
        if data.contact.dist.min(initial=0) >= deepest:
            return


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """MuJoCo would print that a rollout is unstable, and leave a log in the user's folder."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(handler)
