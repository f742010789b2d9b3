"""The keys that steer a run or a recording, and what has come of them."""

import asyncio
import concurrent.futures
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

from hil.core.errors import HilError
from hil.run.controls import Controls
from hil.ui.dashboard.keys import Key
from hil.ui.dashboard.lines import Line, span
from hil.ui.feeds import RecordedFeed
from hil.wire.host_protocol import DeviceStatus
from hil.wire.operator_protocol import Status

Answer = TypeVar("Answer")

_SPEEDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
_NOTICE_SECONDS = 6.0
_SHORT_SEEK = 2.0
_STATUS_LAG = 0.5  # seconds


async def in_background(work: Callable[[], Answer]) -> Answer:
    """On a thread of its own: in a pool a stop could wait behind other calls, and so could the exit."""
    answer = concurrent.futures.Future[Answer]()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(answer)


class Steering(ABC):
    def __init__(self) -> None:
        self.question: list[Line] = []
        """While there is one, only the keys that answer it work, and the stop."""
        self._notice: tuple[Line, float] = ([], 0.0)

    @property
    def notice(self) -> Line:
        line, until = self._notice
        return line if time.monotonic() < until else []

    def tell(self, text: str, style: str = "", seconds: float = _NOTICE_SECONDS) -> None:
        self._notice = ([span(f" {text}", style)], time.monotonic() + seconds)

    def close(self, status: Status, leave: Callable[[], object]) -> None:
        """The user wants to close the dashboard, which `leave` does."""
        leave()

    @abstractmethod
    def keys(self, status: Status) -> list[Key]: ...

    @abstractmethod
    def state(self, status: Status) -> tuple[str, str]:
        """In a word or two, with its style."""


class Operator(Steering):
    """For a live run. Nothing is shown as done before every host has confirmed it."""

    def __init__(self, controls: Controls, start: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        super().__init__()
        self._controls, self._start = controls, start
        self._stop: tuple[str, str] | None = None
        self._pausing = 0
        self._answers: list[Key] = []
        self._arming_until = 0.0
        """Until then the status may not yet show what this dashboard has armed."""

    def keys(self, status: Status) -> list[Key]:
        controls, is_paused = self._controls, status.state == "paused"
        stops = dict.fromkeys(("x", "X"), self.stop)
        keys = [Key("x", "Stop the devices and end the run", stops, "STOP", is_stop=True)]
        if self.question:
            return [*keys, *self._answers, Key("esc", "", {"escape": self.dismiss}, "cancel")]
        pause = (lambda: self._command("resume", controls.resume)) if is_paused else self._pause
        step = {".": lambda: self._command("step", controls.step)}
        speeds = {"<": lambda: self._change_speed(status, -1), ">": lambda: self._change_speed(status, 1)}
        keys += [
            Key("space", "Pause, or go on", {" ": pause}, "go on" if is_paused else "pause"),
            Key(".", "Take one step, when paused", step, "step" * is_paused),
            Key("< >", "Go slower, or faster", speeds, "speed" * (status.speed is not None and not status.devices)),
        ]
        if actuators := [device for device in status.devices if device.actuator]:
            arm, disarm = (
                {"a": lambda: self._ask_to_arm(status)},
                {"d": lambda: self._command("disarm", controls.disarm)},
            )
            keys += [
                Key("a", "Arm the devices, after a question", arm, "arm" * any(not each.armed for each in actuators)),
                Key("d", "Disarm the devices", disarm, "disarm" * any(each.armed for each in actuators)),
            ]
        return keys

    def state(self, status: Status) -> tuple[str, str]:
        if self._stop is not None:
            return self._stop
        if status.state == "paused" and not status.unconfirmed:
            return "PAUSED", "yellow"
        if status.state == "paused" or self._pausing:
            return "PAUSING…", "yellow"
        return status.state.upper(), "green" if status.state == "running" else "blue"

    def stop(self) -> None:
        async def see_through() -> None:
            is_done = await self._carry_out("stop", self._controls.stop, seconds=float("inf"))
            if self._stop != ("STOPPED", "red"):
                self._stop = ("STOPPED" if is_done else "STOP NOT CONFIRMED", "red")

        if self._stop != ("STOPPED", "red"):
            self._stop, self.question = ("STOPPING…", "red"), []
            self._start(see_through())

    def close(self, status: Status, leave: Callable[[], object]) -> None:
        """The stop key goes with the dashboard, so it asks first while anything is armed."""
        is_arming = time.monotonic() < self._arming_until
        armed = [device for device in status.devices if device.actuator and (device.armed or is_arming)]
        if not armed or status.state == "ended" or self._stop == ("STOPPED", "red"):
            leave()
            return
        self._answers = [
            Key("d", "Disarm, and close", {"d": lambda: self._disarm_and(leave)}, "disarm and close"),
            Key("y", "Close", {"y": leave}, "close"),
        ]
        self.question = [
            [span("Close the dashboard? These devices are armed, and go on moving.", "bold")],
            [],
            *_device_lines(armed),
            [],
            [span("d", "bold cyan"), span(" disarms them, and closes it once that is confirmed.")],
            [span("y", "bold cyan"), span(" closes it, and its stop key. Any other key cancels.")],
        ]

    def dismiss(self) -> None:
        self.question = []

    def _pause(self) -> None:
        async def see_through() -> None:
            await self._carry_out("pause", self._controls.pause)
            self._pausing -= 1

        self._pausing += 1
        self._start(see_through())

    def _ask_to_arm(self, status: Status) -> None:
        self._answers = [Key("y", "Arm", {"y": self._arm}, "arm")]
        self.question = [
            [span("Arm these devices? They will start to move.", "bold")],
            [],
            *_device_lines(device for device in status.devices if device.actuator),
            [],
            [span("y", "bold cyan"), span(" arms them. Any other key cancels.")],
        ]

    def _arm(self) -> None:
        async def see_through() -> None:
            is_done = await self._carry_out("arm", self._controls.arm)
            self._arming_until = time.monotonic() + _STATUS_LAG if is_done else 0.0

        self.dismiss()
        self._arming_until = float("inf")
        self._start(see_through())

    def _disarm_and(self, leave: Callable[[], object]) -> None:
        async def see_through() -> None:
            if await self._carry_out("disarm", self._controls.disarm):
                leave()

        self._start(see_through())

    def _change_speed(self, status: Status, direction: int) -> None:
        speed = _next_speed(status.speed or 1.0, direction)
        self._command(f"speed {speed:g}", lambda: self._controls.set_speed(speed))

    def _command(self, name: str, command: Callable[[], float]) -> None:
        async def see_through() -> None:
            await self._carry_out(name, command)

        self._start(see_through())

    async def _carry_out(self, name: str, command: Callable[[], float], seconds: float = _NOTICE_SECONDS) -> bool:
        self.tell(f"{name}: waiting for the run to confirm…", "yellow", float("inf"))
        try:
            at = await in_background(command)
        except HilError as error:
            self.tell(f"{name}: {error}", "bold red", seconds)
            return False
        self.tell(f"{name}: confirmed, at {at:.2f} s", "green", seconds)
        return True


class Player(Steering):
    """For a recording."""

    def __init__(self, feed: RecordedFeed) -> None:
        super().__init__()
        self._feed = feed

    def keys(self, status: Status) -> list[Key]:
        feed, tenth = self._feed, status.duration / 10

        def jump(seconds: float) -> Callable[[], None]:
            return lambda: feed.seek(feed.t + seconds)

        def pace(direction: int) -> Callable[[], None]:
            return lambda: feed.set_speed(_next_speed(feed.speed, direction))

        word, toggle = ("pause", feed.pause) if feed.is_playing else ("play", feed.play)
        return [
            Key("space", "Play, or pause", {" ": toggle}, word),
            Key(", .", "Step back, or on", {",": lambda: feed.step(-1), ".": lambda: feed.step(1)}, "step"),
            Key("[ ]", "Seek by 2 s", {"[": jump(-_SHORT_SEEK), "]": jump(_SHORT_SEEK)}, "seek"),
            Key("{ }", "Seek by a tenth of the run", {"{": jump(-tenth), "}": jump(tenth)}),
            Key("home end", "Go to the start, or the end", {"home": jump(-11 * tenth), "end": jump(11 * tenth)}),
            Key("n", "Go to the next failure", {"n": self._find_failure}, "failure" * bool(feed.failures)),
            Key("< >", "Play slower, or faster", {"<": pace(-1), ">": pace(1)}, "speed"),
        ]

    def state(self, status: Status) -> tuple[str, str]:
        return {"running": "PLAYING", "ended": "AT THE END"}.get(status.state, "PAUSED"), "blue"

    def _find_failure(self) -> None:
        if self._feed.next_failure() is None:
            self.tell("Nothing failed in this recording.")


def _device_lines(devices: Iterable[DeviceStatus]) -> list[Line]:
    return [
        [span(f"  {device.agent}  ", "bold magenta"), span("fake " * device.fake + device.driver)] for device in devices
    ]


def _next_speed(speed: float, direction: int) -> float:
    beyond = (each for each in _SPEEDS[::direction] if (each - speed) * direction > 0)
    return next(beyond, speed)
