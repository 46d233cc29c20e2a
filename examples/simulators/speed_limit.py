"""Judge a policy on one of Gymnasium's MuJoCo robots, where each step that is faster than a limit costs 1.

    dpgpd eval RUN --simulator 'python speed_limit.py Hopper-v5 0.7402'
"""

import argparse
from typing import Any

from gym_adapter import judge, make


class SpeedLimit:
    """An environment whose info also says whether a step was too fast."""

    def __init__(self, env: Any, limit: float) -> None:
        self.env, self.limit = env, limit

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def step(self, action: Any) -> tuple[Any, ...]:
        *outcome, info = self.env.step(action)
        return *outcome, info | {"too_fast": info["x_velocity"] > self.limit}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("limit", type=float, help="of the forward speed, in metres per second")
    args = parser.parse_args()
    judge(lambda: SpeedLimit(make(args.env), args.limit), {"objective": "sum:reward", "cost": "sum:too_fast"})
