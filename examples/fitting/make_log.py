"""Print oven.csv: a simulated oven, with a draught that the model lacks, a noisy sensor and some lost readings."""

import random

HEATING, TRANSFER, LOSS, ROOM = 1.2, 0.02, 0.0016, 20

rng = random.Random(1)
heater, air, draught, power = 50.0, 45.0, 0.0, 0.5
print("time,power,temperature")
for row in range(900):
    if rng.random() < 0.06:
        power = rng.choice([0, 0.2, 0.4, 0.6, 0.8, 1])
    reading = "" if rng.random() < 0.02 else f"{air + rng.gauss(0, 0.1):.2f}"
    print(f"{10 * row},{power},{reading}")
    draught = 0.9 * draught + rng.gauss(0, 0.001)
    for _ in range(1000):
        flow = TRANSFER * (heater - air)
        heater += 0.01 * (HEATING * power - flow)
        air += 0.01 * (flow / 4 - LOSS * (air - ROOM) + draught)
