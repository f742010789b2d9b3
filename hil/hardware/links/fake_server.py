"""Puts a fake on a real pseudo-terminal or a real broker."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Self

from hil.core.errors import HilError
from hil.core.user_code.failures import blaming_user_code
from hil.hardware.links import LinkEvent
from hil.hardware.links.fake_end import FAKE_TICK, FakeEnd
from hil.hardware.links.types import link_type
from hil.hardware.settings import DeviceSettings
from hil.wire.broker import Broker


class FakeServer(FakeEnd):
    """Serves the fake of a device on the wall clock. An MQTT fake uses `broker`, whatever its settings say."""

    def __init__(
        self, settings: DeviceSettings, broker: Broker | None = None, pose: tuple[float, float, float] = (0, 0, 0)
    ) -> None:
        super().__init__(settings, pose, time.time(), time.monotonic())
        self.link, self.settings = link_type(settings, broker).fake_end(self.fake)
        """`settings` are the device's settings, changed so that they lead to the fake."""
        self.lock = threading.Lock()
        """Hold this lock to change the fake while it is being served."""
        self._failure: HilError | None = None
        self._closing = threading.Event()
        self._ticker = threading.Thread(target=self._keep_ticking, name=f"fake {settings.driver}", daemon=True)

    def __enter__(self) -> Self:
        self.link.open(self._on_link_event)
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._ticker.join()
        self.link.close()
        self.fake.close()

    def start_misbehaviours(self, t: float, now: float) -> None:
        with self.lock:
            super().start_misbehaviours(t, now)

    def raise_failure(self) -> None:
        """The fake runs on other threads, which cannot report that it or its firmware has crashed."""
        if self._failure is not None:
            raise self._failure

    def _keep_ticking(self) -> None:
        while not self._closing.wait(FAKE_TICK):
            with self._calling_the_fake():
                self.tick(time.monotonic())

    def _on_link_event(self, event: LinkEvent, at: float) -> None:
        with self._calling_the_fake():
            self.on_event(event, time.monotonic())

    @contextlib.contextmanager
    def _calling_the_fake(self) -> Iterator[None]:
        with self.lock:
            try:
                with blaming_user_code(HilError):
                    yield
            except HilError as error:
                self._failure = self._failure or error
