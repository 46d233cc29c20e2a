"""A crane in plain NumPy moves its load two metres, and may swing it too far in 1% of its moves."""

import numpy as np
from numpy.typing import NDArray

import dpgpd


def crane(x: NDArray[np.float64], force: float, cable: float) -> NDArray[np.float64]:
    """The rates of a trolley of 2 kg and a load of 1 kg."""
    _, swing, speed, spin = x
    mass = np.array([[3.0, cable * np.cos(swing)], [np.cos(swing), cable]])
    forces = np.array([force - 0.5 * speed + cable * spin**2 * np.sin(swing), -9.81 * np.sin(swing) - 0.05 * spin])
    return np.concatenate([x[2:], np.linalg.solve(mass, forces)])


p = dpgpd.Problem(name="crane", discount=1, horizon=80, dt=0.1)
x = p.state("x", 4, init=dpgpd.normal([-2, 0, 0, 0], [0.1, 0.01, 0, 0]))
force = p.action("force", min=-3, max=3)
cable = p.noise("cable", dpgpd.uniform(1, 2), per="episode")
p.rate(x, crane(x, force + p.noise("slip", dpgpd.normal(0, 0.2)), cable))
p.minimize(x[0] ** 2, over="average")
p.constrain("swing", abs(x[1]) > 0.08, over="ever", at_most=0.01)

run = p.train()
print(run)

# The same function simulates the controller on numbers, here by Euler's method.
state, memory = np.array([-2.0, 0, 0, 0]), None
for _ in range(80):
    action, memory = run.predict(state, memory)
    for _ in range(100):
        state += 0.001 * crane(state, action[0], cable=1.5)
print(f"After 8 s the load is {abs(state[0]):.3f} m from its goal.")
