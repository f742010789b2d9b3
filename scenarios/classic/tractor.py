import hil


class Tractor(hil.Agent):
    """Drives slowly round a ring of this radius."""

    ring: float
    speed: float = 0.2

    def step(self, state: object, me: hil.Me) -> None:
        me.drive(self.speed, self.speed / self.ring)
