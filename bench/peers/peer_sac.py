"""Trains SAC and dpgpd.learn on Gymnasium's Pendulum-v1 with one thread, and judges both on the same episodes.

    python bench/peers/peer_sac.py SEED...

It needs the packages dpgpd, gymnasium and stable-baselines3. SAC has the settings that RL Baselines3 Zoo
tuned for this task: a learning rate of 0.001, and otherwise the library's defaults.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from typing import Any

import torch
from stable_baselines3 import SAC

import dpgpd

ENV = "Pendulum-v1"
STEPS = [4_000, 6_000, 10_000]
EPISODES, EPISODE_SEED = 200, 1

# A learner's name, the steps that it has learned from, its CPU seconds so far, and its policy.
Trained = tuple[str, int, float, Any]


def cpu_seconds() -> float:
    """Counts child processes too, since dpgpd trains in one."""
    return sum(os.times()[:4])


def sac(seed: int) -> Iterator[Trained]:
    model, seconds = SAC("MlpPolicy", ENV, learning_rate=1e-3, seed=seed, device="cpu"), 0.0
    for steps in STEPS:
        began = cpu_seconds()
        model.learn(steps - model.num_timesteps, reset_num_timesteps=False)
        seconds += cpu_seconds() - began
        yield "SAC", steps, seconds, model


def learn(seed: int) -> Iterator[Trained]:
    with tempfile.TemporaryDirectory() as out:
        began = cpu_seconds()
        run = dpgpd.learn(ENV, steps=STEPS[0], seed=seed, threads=1, out=out, progress=False)
        yield "dpgpd", STEPS[0], cpu_seconds() - began, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("seeds", type=int, nargs="+")
    seeds = parser.parse_args().seeds
    torch.set_num_threads(1)
    print("| learner | seed | steps | mean return | CPU s |\n|---|--:|--:|--:|--:|")
    for seed in seeds:
        for learner in (learn, sac):
            for name, steps, seconds, policy in learner(seed):
                score = dpgpd.certify(policy, ENV, episodes=EPISODES, seed=EPISODE_SEED).objective
                print(f"| {name} | {seed} | {steps} | {score.mean:.1f} ± {score.stderr:.1f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
