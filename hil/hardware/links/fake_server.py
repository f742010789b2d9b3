"""Puts a fake on a real pseudo-terminal or a real broker."""

import threading
import time
from typing import Self

from hil.hardware.driver import DeviceSettings, Packet
from hil.hardware.drivers import find_fake
from hil.hardware.links import LinkEvent, Opened
from hil.hardware.links.types import link_type
from hil.wire.broker import Broker

_TICK = 0.01


class FakeServer:
    """Serves the fake of a device. An MQTT fake uses `broker`, whatever its settings say."""

    def __init__(
        self, settings: DeviceSettings, broker: Broker | None = None, pose: tuple[float, float, float] = (0, 0, 0)
    ) -> None:
        self.fake = find_fake(settings)(settings, pose)
        self.fake.set_date(time.time(), time.monotonic())
        self._misbehaviours = sorted((t, name) for name, t in settings.misbehave.items())
        self.link, self.settings = link_type(settings, broker).fake_end(self.fake)
        """`settings` are the device's settings, changed so that they lead to the fake."""
        self.lock = threading.Lock()
        """Hold this lock to change the fake while it is being served."""
        self._closing = threading.Event()
        self._ticker = threading.Thread(target=self._tick, name=f"fake {settings.driver}", daemon=True)

    def __enter__(self) -> Self:
        self.link.open(self._on_event)
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._ticker.join()
        self.link.close()

    def misbehave_up_to(self, t: float) -> None:
        """Start the misbehaviours that the bench asks for up to this time."""
        while self._misbehaviours and self._misbehaviours[0][0] <= t:
            with self.lock:
                _, name = self._misbehaviours.pop(0)
                misbehave = self.fake.misbehaviours()[name]
                misbehave(self.fake, time.monotonic())

    def _tick(self) -> None:
        while not self._closing.wait(_TICK):
            with self.lock:
                self.fake.tick(time.monotonic())
                self._flush()

    def _on_event(self, event: LinkEvent, now: float) -> None:
        with self.lock:
            if isinstance(event, Packet):
                self.fake.received(event, time.monotonic())
            elif isinstance(event, Opened):
                self.fake.opened(time.monotonic())
            self._flush()

    def _flush(self) -> None:
        for packet in self.fake.take_output():
            self.link.write(packet)
