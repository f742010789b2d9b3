"""The keys that steer a run or a recording, and the notices and questions that they cause."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from hil.analysis.account.account import Account
from hil.core.errors import HilError
from hil.run.controls import Controls
from hil.ui.dashboard.background import in_background
from hil.ui.dashboard.keys import Key, key_pair
from hil.ui.dashboard.lines import Line, span
from hil.ui.feeds import RecordedFeed
from hil.wire.host_protocol import DeviceStatus
from hil.wire.operator_protocol import Status

_SPEEDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
_NOTICE_SECONDS = 6.0
_SHORT_SEEK = 2.0  # seconds
_STATUS_LAG = 0.5  # seconds
_STOPPED = ("STOPPED", "red")


class Steering(ABC):
    def __init__(self) -> None:
        self.question: list[Line] = []
        """While a question is shown, only its answer keys and the stop key work."""
        self._notice: tuple[Line, float] = ([], 0.0)

    @property
    def notice(self) -> Line:
        line, until = self._notice
        return line if time.monotonic() < until else []

    def notify(self, text: str, style: str = "", seconds: float = _NOTICE_SECONDS) -> None:
        self._notice = ([span(f" {text}", style)], time.monotonic() + seconds)

    def close(self, status: Status, leave: Callable[[], object]) -> None:
        """Handle the user's request to close the dashboard. Calling `leave` closes it."""
        leave()

    @abstractmethod
    def keys(self, status: Status) -> list[Key]: ...

    @abstractmethod
    def state(self, status: Status) -> tuple[str, str]:
        """The run's state in a word or two, and the style to show it in."""


class LiveSteering(Steering):
    """For a live run. Nothing is shown as done before every host has confirmed it."""

    def __init__(self, controls: Controls, start_task: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        super().__init__()
        self._controls = controls
        self._start_task = start_task
        self._stop_state: tuple[str, str] | None = None
        self._pending_pauses = 0
        self._answers: list[Key] = []
        self._arming_until = 0.0
        """Until this time, the status may not yet show that this dashboard has armed the devices."""

    def keys(self, status: Status) -> list[Key]:
        controls = self._controls
        is_paused = status.state == "paused"
        stops = dict.fromkeys(("x", "X"), self.stop)
        keys = [Key("x", "Stop the devices and end the run", stops, "STOP", is_stop=True)]
        if self.question:
            return [*keys, *self._answers, Key("esc", "", {"escape": self._cancel_question}, "cancel")]
        pause = (lambda: self._command("resume", controls.resume)) if is_paused else self._pause
        step = {".": lambda: self._command("step", controls.step)}
        speeds = key_pair(lambda direction: self._change_speed(status, direction), "<", ">")
        has_speed = status.speed is not None and not status.devices
        keys += [
            Key("space", "Pause, or go on", {" ": pause}, "go on" if is_paused else "pause"),
            Key(".", "Take one step, when paused", step, "step" if is_paused else ""),
            Key("< >", "Go slower, or faster", speeds, "speed" if has_speed else ""),
        ]
        if actuators := [device for device in status.devices if device.actuator]:
            arm = {"a": lambda: self._ask_to_arm(status)}
            disarm = {"d": lambda: self._command("disarm", controls.disarm)}
            armed = [device.armed for device in actuators]
            keys += [
                Key("a", "Arm the devices, after a question", arm, "" if all(armed) else "arm"),
                Key("d", "Disarm the devices", disarm, "disarm" if any(armed) else ""),
            ]
        return keys

    def state(self, status: Status) -> tuple[str, str]:
        if self._stop_state is not None:
            return self._stop_state
        if status.state == "paused" and not status.unconfirmed:
            return "PAUSED", "yellow"
        if status.state == "paused" or self._pending_pauses:
            return "PAUSING…", "yellow"
        return status.state.upper(), "green" if status.state == "running" else "blue"

    def stop(self) -> None:
        async def task() -> None:
            is_done = await self._send("stop", self._controls.stop, seconds=float("inf"))
            if self._stop_state != _STOPPED:
                self._stop_state = _STOPPED if is_done else ("STOP NOT CONFIRMED", "red")

        if self._stop_state != _STOPPED:
            self._stop_state = ("STOPPING…", "red")
            self.question = []
            self._start_task(task())

    def close(self, status: Status, leave: Callable[[], object]) -> None:
        """Closing the dashboard removes the stop key, so ask first if any device is armed."""
        is_arming = time.monotonic() < self._arming_until
        armed = [device for device in status.devices if device.actuator and (device.armed or is_arming)]
        if not armed or status.state == "ended" or self._stop_state == _STOPPED:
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

    def _cancel_question(self) -> None:
        self.question = []

    def _pause(self) -> None:
        async def task() -> None:
            await self._send("pause", self._controls.pause)
            self._pending_pauses -= 1

        self._pending_pauses += 1
        self._start_task(task())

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
        async def task() -> None:
            is_done = await self._send("arm", self._controls.arm)
            self._arming_until = time.monotonic() + _STATUS_LAG if is_done else 0.0

        self._cancel_question()
        self._arming_until = float("inf")
        self._start_task(task())

    def _disarm_and(self, leave: Callable[[], object]) -> None:
        async def task() -> None:
            if await self._send("disarm", self._controls.disarm):
                leave()

        self._start_task(task())

    def _change_speed(self, status: Status, direction: int) -> None:
        speed = _next_speed(status.speed or 1.0, direction)
        self._command(f"speed {speed:g}", lambda: self._controls.set_speed(speed))

    def _command(self, name: str, command: Callable[[], float]) -> None:
        async def task() -> None:
            await self._send(name, command)

        self._start_task(task())

    async def _send(self, name: str, command: Callable[[], float], seconds: float = _NOTICE_SECONDS) -> bool:
        self.notify(f"{name}: waiting for the run to confirm…", "yellow", float("inf"))
        try:
            at = await in_background(command)
        except HilError as error:
            self.notify(f"{name}: {error}", "bold red", seconds)
            return False
        self.notify(f"{name}: confirmed, at {at:.2f} s", "green", seconds)
        return True


class RecordingSteering(Steering):
    """For a recording."""

    def __init__(self, feed: RecordedFeed, on_failure: Callable[[Account], None]) -> None:
        super().__init__()
        self._feed = feed
        self._on_failure = on_failure

    def keys(self, status: Status) -> list[Key]:
        feed = self._feed
        tenth = (status.duration - feed.recording.start) / 10

        def jump(seconds: float) -> Callable[[], None]:
            return lambda: feed.seek(feed.t + seconds)

        def change_speed(direction: int) -> None:
            feed.set_speed(_next_speed(feed.speed, direction))

        word, toggle = ("pause", feed.pause) if feed.is_playing else ("play", feed.play)
        return [
            Key("space", "Play, or pause", {" ": toggle}, word),
            Key(", .", "Step back, or on", key_pair(feed.step, ",", "."), "step"),
            Key("[ ]", "Seek by 2 s", {"[": jump(-_SHORT_SEEK), "]": jump(_SHORT_SEEK)}, "seek"),
            Key("{ }", "Seek by a tenth of the run", {"{": jump(-tenth), "}": jump(tenth)}),
            Key("home end", "Go to the start, or the end", {"home": jump(-11 * tenth), "end": jump(11 * tenth)}),
            Key("n", "Go to the next failure", {"n": self._find_failure}, "failure" if feed.accounts else ""),
            Key("< >", "Play slower, or faster", key_pair(change_speed, "<", ">"), "speed"),
        ]

    def state(self, status: Status) -> tuple[str, str]:
        return {"running": "PLAYING", "ended": "AT THE END"}.get(status.state, "PAUSED"), "blue"

    def _find_failure(self) -> None:
        if (account := self._feed.next_failure()) is None:
            self.notify("Nothing failed in this recording.")
        else:
            self._on_failure(account)


def _device_lines(devices: Iterable[DeviceStatus]) -> list[Line]:
    return [
        [span(f"  {device.agent}  ", "bold magenta"), span(f"fake {device.driver}" if device.fake else device.driver)]
        for device in devices
    ]


def _next_speed(speed: float, direction: int) -> float:
    beyond = (each for each in _SPEEDS[::direction] if (each - speed) * direction > 0)
    return next(beyond, speed)
