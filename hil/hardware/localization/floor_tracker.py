"""Follows a real body from floor to floor. No device measures that, so it comes from the poses and the lifts' states.

- A body boards if its centre enters the shaft while the car is open on its floor. If the car is elsewhere, the body
  keeps its height, and the `lift` check finds it in the shaft.
- Aboard, it has the car's height.
- It leaves on the floor where the car was open between its last pose inside and its first pose outside.
- If lost or late messages leave a doubt about that floor, the floor is unknown. It is never guessed.
"""

from hil.core.world import World
from hil.hardware.localization.lift_cars import Car, Cars

_NOISE_MARGIN = 0.5  # metres outside a shut car, up to which a rider's pose counts as noise


class FloorTracker:
    def __init__(self, cars: Cars, world: World, z: float) -> None:
        """`z` is the body's height at the start."""
        self._cars = cars
        self._world = world
        self._floor = int(world.floor_at(z))
        self.level = world.floors[self._floor].z
        """The height of the floor, or of the car, that the body stands on."""
        self.hazard: str | None = None
        """Why the body's floor is not known."""
        self._car: Car | None = None
        self._outside_at = 0.0
        """The time of the last pose that was in no shaft."""
        self._inside_at = 0.0
        """The time of the last pose in the car."""
        self._left_at: float | None = None
        """The time of the first pose outside the car, until it is known on which floor that was."""

    def update(self, position: complex) -> None:
        """Call this with each new pose."""
        if self._car is None:
            self._board(position)
        if (car := self._car) is None:
            return
        self.hazard = None
        if car.holds(position):
            self._inside_at = self._cars.t
            self._follow(car)
        else:
            self._leave(car, position)

    def _board(self, position: complex) -> None:
        car = self._cars.around(position)
        if car is None:
            self._outside_at = self._cars.t
        elif car.floors_open(self._outside_at, self._cars.t) & {self._floor, None}:
            self._car = car

    def _follow(self, car: Car) -> None:
        self._left_at = None
        if car.state is not None and car.state.t >= self._outside_at:  # An older state may be from another floor.
            self.level = car.state.z if car.floor is None else self._world.floors[car.floor].z

    def _leave(self, car: Car, position: complex) -> None:
        if self._left_at is None:
            self._left_at = self._cars.t
        match list(car.floors_open(self._inside_at, self._left_at)):
            case [int(floor)]:
                self._land(floor)
            case [] if car.holds(position, _NOISE_MARGIN):
                self._follow(car)
            case [] if car.heard_at >= self._left_at:  # It has gone through a wall or a shut door, which fails the run.
                distances = [abs(floor.z - self.level) for floor in self._world.floors]
                self._land(distances.index(min(distances)))
            case _:
                gap = "during a gap in the lift's messages or in its own poses"
                self.hazard = f"its floor is not known, because it left '{car.shaft.name}' {gap}"

    def _land(self, floor: int) -> None:
        self._floor = floor
        self.level = self._world.floors[floor].z
        self._car = None
        self._left_at = None
        self._outside_at = self._inside_at  # If this pose was noise, the next one boards again.
