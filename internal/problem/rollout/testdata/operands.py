"""operands.py BITS WEIGHT... prints the objective of operands_test.go's problem."""

import sys

import numpy as np
import numpy.typing as npt


def operand(x: npt.ArrayLike) -> npt.NDArray[np.float64]:
    """Rounds a float32's bit pattern to nearest, with ties to even."""
    lost, pattern = 24 - int(sys.argv[1]), np.array(x, dtype=np.float32).view(np.uint32)
    pattern = (pattern + (1 << (lost - 1)) - 1 + ((pattern >> lost) & 1)) >> lost << lost
    return pattern.view(np.float32).astype(np.float64)


last, first, second = np.split(np.array(sys.argv[2:], dtype=np.float32), [3 * 12, 3 * 12 + 5 * 5])
x, memory, total = 1.7, np.zeros(2), 0.0
for _ in range(20):
    units = [operand([x, 1, *memory])]
    for layer in first.reshape(5, 5), second.reshape(3, 6):
        z = operand(layer[:, :-1]) @ units[-1] + layer[:, -1]
        units.append(operand(np.where(z < 0, 0, np.where(z < 1, z * z / 2, z - 0.5))))
    outputs = operand(last.reshape(3, 12)) @ np.concatenate(units)
    x, memory, total = 0.1 - 0.9 * x, outputs[1:].clip(-16, 16), total + outputs[0]
print(total)
