"""Opens what a user passes as a model."""

import copy
import os
from typing import Any

import mujoco

from .._errors import InputError


def load(source: Any) -> tuple[Any, int]:
    """A model that is not the user's own object, and the frame skip that comes with it."""
    if isinstance(source, str | os.PathLike):
        text = os.fspath(source)
        is_xml = text.lstrip().startswith("<")
        read = mujoco.MjModel.from_xml_string if is_xml else mujoco.MjModel.from_binary_path if text.endswith(".mjb") else mujoco.MjModel.from_xml_path
        if not is_xml and not os.path.isfile(text):
            raise InputError(f"there is no file {text}")
        try:
            return read(text), 1
        except ValueError as error:
            raise InputError(f"MuJoCo cannot load {'the XML' if is_xml else text}: {str(error).strip()}") from None
    if isinstance(source, mujoco.MjModel):
        return copy.copy(source), 1
    env = getattr(source, "unwrapped", None)
    if env is not None and isinstance(getattr(env, "model", None), mujoco.MjModel):
        return copy.copy(env.model), getattr(env, "frame_skip", 1)
    raise InputError(f"from_mujoco takes a path, a string of XML, an MjModel or a Gymnasium environment that has one, and not {type(env or source).__name__}")
