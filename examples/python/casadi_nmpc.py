"""A CasADi reactor's policy, beside an NMPC that is told each batch's true kinetics."""

import time
from functools import partial

import numpy as np
import reactor

import dpgpd

p = dpgpd.Problem(name="reactor", discount=1, horizon=reactor.STEPS, dt=reactor.DT, substeps=2)
x = p.state("x", init=reactor.START)
last = p.state("last", init=reactor.FIRST)
u = p.action("u", min=reactor.LOW, max=reactor.HIGH)
kinetics = p.noise("kinetics", dpgpd.uniform([0.95, 0.9], [1.05, 1.1]), per="episode")
p.rate(x, dpgpd.from_casadi(reactor.rates)(x, u, kinetics))
p.next(last, u)
p.minimize(dpgpd.from_casadi(reactor.cost)(x, u, last))
p.constrain("unsafe", (x < reactor.SAFE_LOW) | (x > reactor.SAFE_HIGH), over="ever", at_most=0.01)
p.policy(clock=False)  # so the policy has no memory

run = p.train()
print(run)

nmpc = reactor.nmpc()
batches = np.random.default_rng(0).uniform([0.95, 0.9], [1.05, 1.1], (8, 2))
for name, act in {"dpgpd": lambda state, action, true: run.predict([*state, *action])[0], "NMPC": nmpc}.items():
    began = time.perf_counter()
    costs, safe = np.transpose([reactor.batch(partial(act, true=true), true) for true in batches])
    pace = (time.perf_counter() - began) / len(batches) / reactor.STEPS
    print(f"{name}: mean cost {costs.mean():.5f}, {safe.sum():.0f} of {len(batches)} batches safe, {1000 * pace:.2f} ms a step")
