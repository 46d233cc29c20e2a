"""An FMU to try fmu_adapter.py on: the room of room.toml, with 20% more loss and a 20% weaker heater.

    pythonfmu build -f room_fmu.py
"""

import math

from pythonfmu import Fmi2Causality, Fmi2Slave, Fmi2Variability, Real

LOSS, GAIN = 0.12, 0.8


class Room(Fmi2Slave):  # type: ignore[misc]
    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.initial, self.temperature, self.power, self.outside = 19.0, 19.0, 0.0, 5.0
        self.register_variable(Real("initial", causality=Fmi2Causality.parameter, variability=Fmi2Variability.fixed))
        self.register_variable(Real("temperature", causality=Fmi2Causality.output))
        self.register_variable(Real("power", causality=Fmi2Causality.input))
        self.register_variable(Real("outside", causality=Fmi2Causality.input))

    def exit_initialization_mode(self) -> None:
        self.temperature = self.initial

    def do_step(self, current_time: float, step_size: float) -> bool:
        steady = self.outside + GAIN * self.power / LOSS
        self.temperature = steady + (self.temperature - steady) * math.exp(-LOSS * step_size)
        return True
