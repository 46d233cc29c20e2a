"""MuJoCo's InvertedPendulum, pushed about and scored as cart-pole.toml says.

    dpgpd train cart-pole.toml --simulator 'python cart_pole.py'
"""

from typing import Any

import gymnasium

from dpgpd.gym import Cost, serve


def pushed() -> Any:
    env = gymnasium.make("InvertedPendulum-v5", reset_noise_scale=0.03)
    return gymnasium.wrappers.TransformAction(env, lambda action: action + env.np_random.normal(0, 0.1), env.action_space)


serve(
    pushed,
    objective=Cost(lambda observation, action, info: observation[0] ** 2 + observation[1] ** 2, over="average"),
    costs={
        "effort": Cost(lambda observation, action, info: action[0] ** 2, over="average"),
        "fell": Cost("terminated", over="ever"),
    },
)
