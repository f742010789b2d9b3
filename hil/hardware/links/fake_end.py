"""A fake at the device's end of a link, under either clock. Free of I/O."""

from typing import Any

from hil.core.dynamics import dynamics_of
from hil.core.scenario import Entry
from hil.core.world import World
from hil.hardware.agent_devices import AgentDevices
from hil.hardware.driver import Fake, Packet
from hil.hardware.drivers import find_driver, find_fake
from hil.hardware.fakes.wheels import Wheels
from hil.hardware.links import Link, LinkEvent, Opened
from hil.hardware.localization.placement import Placement, compose, invert
from hil.hardware.readings import Drive
from hil.hardware.settings import DeviceSettings

FAKE_TICK = 0.01  # seconds


class FakeEnd:
    """The caller supplies the time, and sets `link` before the first call."""

    link: Link

    def __init__(self, settings: DeviceSettings, pose: Placement, unix_time: float, now: float) -> None:
        self.fake: Fake[Any] = find_fake(settings)(settings, pose)
        self.fake.set_date(unix_time, now)
        self._misbehaviours = sorted((t, name) for name, t in settings.misbehave.items())

    def tick(self, now: float) -> None:
        self.fake.tick(now)
        self._flush()

    def on_event(self, event: LinkEvent, now: float) -> None:
        if isinstance(event, Packet):
            self.fake.received(event, now)
        elif isinstance(event, Opened):
            self.fake.opened(now)
        self._flush()

    def start_misbehaviours(self, t: float, now: float) -> None:
        """Start those that the bench asks for up to the run's time `t`."""
        while self._misbehaviours and self._misbehaviours[0][0] <= t:
            _, name = self._misbehaviours.pop(0)
            self.fake.misbehaviours()[name](self.fake, now)

    def _flush(self) -> None:
        for packet in self.fake.take_output():
            self.link.write(packet)


class AgentFakes:
    """The fakes of one agent's devices, which are on one body."""

    def __init__(self, entry: Entry, world: World) -> None:
        self.ends: list[FakeEnd] = []
        self._entry = entry
        self._world = world
        x, y, _, heading = entry.starts[0].tolist()
        self._start = (x, y, heading)
        self._dynamics = dynamics_of(entry)
        self._slipping: Wheels | None = None
        """Wheels whose odometry does not tell where the body is."""

    def start_pose(self, device: DeviceSettings) -> Placement:
        return _as_seen_by(device, self._start)

    def add(self, end: FakeEnd) -> None:
        end.fake.attach(self._entry, self._world)
        for other in self.ends:
            end.fake.joins(other.fake)
        self.ends.append(end)
        wheels = getattr(end.fake, "wheels", None)
        if isinstance(wheels, Wheels) and self._dynamics is not None and end.fake.settings.commanded:
            wheels.dynamics = self._dynamics
            if self._dynamics.slip and find_driver(end.fake.settings.driver)(end.fake.settings).accepts is Drive:
                self._slipping = wheels

    def update(self, agent: AgentDevices, t: float, now: float) -> None:
        """Move the fakes of sensors with the wheels, and start the misbehaviours that are due by the run's time `t`."""
        body = next(filter(None, (end.fake.true_pose() for end in self.ends)), None)
        if body is None and self._slipping is not None:
            body = compose(self._start, self._slipping.displacement)
        if body is None and agent.localizer.has_odometry:
            body = agent.localizer.dead_reckoned
        for end in self.ends:
            if body is not None:
                end.fake.carried_to(_as_seen_by(end.fake.settings, body))
            end.start_misbehaviours(t, now)


def _as_seen_by(device: DeviceSettings, body: Placement) -> Placement:
    """The pose that a device on this body should report."""
    return compose(invert(device.frame), compose(body, device.mount))
