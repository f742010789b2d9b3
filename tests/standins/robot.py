"""What the stand-ins have in common: a true body, a log of commands, and a thread that serves the link."""

import select
import threading
import time
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, Self

from tests.standins.body import Body, Pose, Traits

_TICK = 0.01  # seconds; bytes that arrive are served at once


class Command(NamedTuple):
    t: float
    """When it arrived."""
    kind: Literal["move", "stop", "other", "rejected"]
    text: str


class Robot(ABC):
    def __init__(self, start: Pose, traits: Traits) -> None:
        self.traits = traits
        self.body = Body(start, traits, time.monotonic())
        self.commands: list[Command] = []
        self.stalls: list[tuple[float, float]] = []
        """The end and the length of each time that a busy machine held this thread up for over 50 ms."""
        self._lock = threading.RLock()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        self.plug_in()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending.set()
        self._thread.join()
        self.unplug()
        if self._error is not None:
            raise self._error

    @property
    def is_in_use(self) -> bool:
        """Whether the testbed has made itself known."""
        return bool(self.commands)

    def plug_in(self) -> None:
        with self._lock:
            self._connect(time.monotonic())

    def unplug(self) -> None:
        """Cut the link without a word. The robot keeps its power."""
        with self._lock:
            self._disconnect()

    @abstractmethod
    def bench_entry(self) -> dict[str, Any]:
        """The robot as a device of a bench."""

    @abstractmethod
    def _connect(self, now: float) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _descriptor(self) -> int | None:
        """What to wait on for input."""

    @abstractmethod
    def _tick(self, now: float) -> None: ...

    def _log(self, kind: Literal["move", "stop", "other", "rejected"], text: str, now: float) -> None:
        self.commands.append(Command(now, kind, text))

    def _serve(self) -> None:
        last = time.monotonic()
        try:
            while not self._ending.is_set():
                self._wait_for_input()
                with self._lock:
                    now = time.monotonic()
                    if now - last > 0.05:
                        self.stalls.append((now, now - last))
                    last = now
                    self.body.advance(now)
                    self._tick(now)
        except Exception as error:
            self._error = error

    def _wait_for_input(self) -> None:
        with self._lock:
            descriptor = self._descriptor()
        poll = select.poll()
        if descriptor is not None:
            poll.register(descriptor, select.POLLIN)
        poll.poll(_TICK * 1000)
