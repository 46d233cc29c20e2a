"""A Gymnasium or Safety-Gymnasium environment as the simulator of the dpgpd command.

    dpgpd eval RUN --simulator 'python -m dpgpd.gym Pendulum-v1'
    dpgpd eval RUN --simulator 'python -m dpgpd.gym SafetyPointGoal1-v0 --constraint hazard=sum:cost'

KEY is a key of info, or reward, loss (minus the reward), terminated, or Safety-Gymnasium's cost.
The policy's inputs are the observation, in order; a Discrete one is its number.
State a Discrete action as the space numbers it: Discrete(3, start=-1) is values = [-1, 0, 1]. Each element of a
MultiDiscrete or MultiBinary space is an element of the actions, with values or integer = true.

For a problem with [fit] it also writes logs, with the observation, the action, reward, terminated and each constraint.
"""

import argparse
import os
import sys

from ._costs import OVERS, Cost
from ._envs import COPIES, Registered
from ._serve import serve


def _signal(text: str) -> Cost:
    over, _, key = text.partition(":")
    if over not in OVERS or not key:
        raise argparse.ArgumentTypeError(f"{text!r} is not OVER:KEY, where OVER is one of {', '.join(OVERS)}")
    return Cost(key, over=over)


def _constraint(text: str) -> tuple[str, Cost]:
    name, found, signal = text.partition("=")
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=OVER:KEY")
    return name, _signal(signal)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dpgpd.gym", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("env", help="an id, or MODULE:ID to import the module that registers it")
    parser.add_argument("--safety", action="store_true", help="make it with Safety-Gymnasium, whatever its id")
    parser.add_argument("--objective", type=_signal, default="sum:reward", metavar="OVER:KEY", help="default: sum:reward")
    parser.add_argument("--constraint", type=_constraint, action="append", default=[], metavar="NAME=OVER:KEY")
    parser.add_argument("--horizon", help="the problem's, which it is checked against")
    parser.add_argument("--discount", type=float, help="default: the problem's")
    parser.add_argument("--copies", type=int, default=COPIES, help="how many environments run side by side")
    args = parser.parse_args()
    if args.horizon not in (None, horizon := os.environ.get("DPGPD_HORIZON", args.horizon)):
        sys.exit(f"the problem has {horizon} steps in an episode, not {args.horizon}")
    if args.discount is not None:
        os.environ["DPGPD_DISCOUNT"] = str(args.discount)
    serve(Registered(args.env, args.safety), costs=dict(args.constraint), objective=args.objective, copies=args.copies)


if __name__ == "__main__":
    main()
