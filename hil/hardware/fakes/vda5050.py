"""A VDA 5050 vehicle, and a fleet manager."""

import contextlib
import math

from pydantic import ValidationError

from hil.hardware.driver import Fake, Packet
from hil.hardware.drivers.vda5050.channel import Channel, Vda5050Settings
from hil.hardware.drivers.vda5050.messages import NodePosition, State
from hil.hardware.drivers.vda5050.orders import Precision
from hil.hardware.drivers.vda5050.routes import new_order
from hil.hardware.drivers.vda5050.vehicle import Vda5050Vehicle, Vda5050VehicleSettings
from hil.hardware.odometry import Odometry
from hil.hardware.readings import Pose

_SHUTTLE = 1.0  # metres


class _Onboard(Vda5050Vehicle):
    precision = Precision(distance=0.005, can_face=True)


class FakeVehicle(Fake[Vda5050Settings]):
    """It turns on the spot, and then drives straight to the next node, both as fast as the bench's limits allow."""

    def __init__(self, settings: Vda5050Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.body = Odometry(*pose)
        shared = {key: getattr(settings, key) for key in Vda5050Settings.model_fields}
        self._onboard = _Onboard(Vda5050VehicleSettings(**shared))
        self._moved_at = math.inf

    def topics(self) -> list[str]:
        return self._onboard.topics()

    def will(self) -> Packet:
        return self._onboard.will()

    def opened(self, now: float) -> None:
        self.tick(now)
        self._onboard.opened(now)

    def received(self, packet: Packet, now: float) -> None:
        self._onboard.received(packet, now)

    def take_output(self) -> list[Packet]:
        return self._onboard.take_output()

    def tick(self, now: float) -> None:
        dt, self._moved_at = now - self._moved_at, now
        distance, turn = self._move(dt) if dt > 0 else (0.0, 0.0)
        self.body.advance(0.0, turn)
        self.body.advance(distance, 0.0)
        speeds = (distance / dt, turn / dt) if dt > 0 else (0.0, 0.0)
        self._onboard.inform(Pose(self.body.x, self.body.y, self.body.heading), *speeds, now)
        self._onboard.tick(now)

    def _move(self, dt: float) -> tuple[float, float]:
        if (target := self._onboard.target) is None:
            return 0.0, 0.0
        body, limits = self.body, self.settings.limits
        away = math.dist(target.point, (body.x, body.y))
        if away > _Onboard.precision.distance:
            bearing = math.atan2(target.y - body.y, target.x - body.x)
        else:
            away, bearing = 0.0, body.heading if target.theta is None else target.theta
        turn, most = math.remainder(bearing - body.heading, math.tau), limits.turn_rate * dt
        return (min(away, limits.speed * dt), turn) if abs(turn) <= most else (0.0, math.copysign(most, turn))


class FakeFleetManager(Fake[Vda5050Settings]):
    """Whenever the vehicle is idle, it is sent a metre ahead of where it started, and back."""

    def __init__(self, settings: Vda5050Settings, pose: tuple[float, float, float] = (0, 0, 0)) -> None:
        super().__init__(settings, pose)
        self.orders_finished = 0
        self._channel = Channel(settings, self.write)
        self._home: tuple[float, float, float] | None = None

    def topics(self) -> list[str]:
        return [self._channel.topic("state")]

    def received(self, packet: Packet, now: float) -> None:
        with contextlib.suppress(ValidationError):
            state = State.model_validate_json(packet.data)
            if (position := state.agv_position) is None or state.node_states or state.errors:
                return
            self.orders_finished += state.order_id == f"shuttle-{self.orders_finished}"
            x, y, heading = self._home = self._home or (position.x, position.y, position.theta)
            far = (x + _SHUTTLE * math.cos(heading), y + _SHUTTLE * math.sin(heading))
            points = [(position.x, position.y), far, (x, y)]
            places = [NodePosition(x=x, y=y, map_id=self.settings.map_id) for x, y in points]
            self._channel.send(
                "order", new_order(f"shuttle-{self.orders_finished}", places, self.settings.limits.speed)
            )
