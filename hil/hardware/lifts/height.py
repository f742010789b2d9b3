"""Estimates the height of a car from the floors that its lift reports. Times are seconds on a monotonic clock.

The estimate moves at the scenario's speed. It stays short of the floor that the car is going to until the lift says
that it has stopped there, however late that is.
"""

import math

import numpy as np

from hil.hardware.readings import LiftPosition

_SHORT_OF_A_FLOOR = 0.2  # metres


class CarHeight:
    def __init__(self, heights: dict[str, float], floor: str, speed: float) -> None:
        self.floor = floor
        """The floor at which the car is, or last stopped."""
        self.z = heights[floor]
        self.heading_for = floor
        self._heights = heights
        self._speed = speed
        self._reported_floor = floor
        self._updated_at = -math.inf

    @property
    def is_at_a_floor(self) -> bool:
        return self.z == self._heights[self.floor]

    @property
    def direction(self) -> str | None:
        """None if the car stands, or nothing tells which way it goes."""
        rise = self._heights[self.heading_for] - self.z
        return None if rise == 0 else "up" if rise > 0 else "down"

    def update(self, car: LiftPosition | None, called_to: str | None, now: float) -> None:
        """With None for a lift that is lost, the estimate stays where it is."""
        seconds = 0.0 if self._updated_at == -math.inf else max(now - self._updated_at, 0.0)
        self._updated_at = now if car is not None and car.motion != "stopped" else -math.inf
        if car is None:
            return
        if car.motion != "stopped":
            self._move(car, called_to, seconds)
        elif car.door != "closed" or car.floor == self.heading_for or car.floor != self._reported_floor:
            self.floor = self.heading_for = car.floor  # Otherwise it has stopped between two floors.
            self.z = self._heights[car.floor]
        self._reported_floor = car.floor

    def _move(self, car: LiftPosition, called_to: str | None, seconds: float) -> None:
        heights = self._heights
        aims = [floor for floor in (car.destination, called_to) if floor is not None]
        sign = {"up": 1, "down": -1}.get(car.motion)
        if sign is None:
            rises = (heights[floor] - self.z for floor in (*aims, car.floor) if floor != self.floor)
            sign = int(np.sign(next(rises, 0.0)))
        ahead = sorted((floor for floor in heights if sign * (heights[floor] - self.z) > 0), key=self._distance)
        if not ahead:
            return
        beyond = [floor for floor in ahead if sign * (heights[floor] - heights[car.floor]) >= 0]
        self.heading_for = next((floor for floor in aims if floor in beyond), beyond[0])
        room = max(self._distance(self.heading_for) - _SHORT_OF_A_FLOOR, 0.0)
        self.z = round(self.z + sign * min(self._speed * seconds, room), 6)

    def _distance(self, floor: str) -> float:
        return abs(self._heights[floor] - self.z)
