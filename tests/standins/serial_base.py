"""A wheeled base that speaks the serial protocol of ros_arduino_bridge, on a pseudo-terminal behind a symbolic link."""

import contextlib
import math
import os
import re
import tty
from pathlib import Path
from typing import Any, Literal

from tests.standins.body import TRACK, Pose, Traits
from tests.standins.robot import Robot

WHEEL_RADIUS = 0.033
_FRAME = 0.033  # seconds; speeds are ticks per frame
_AUTO_STOP = 2.0  # seconds after the last `m`
_BOOT = 1.0  # seconds for which a Mega's bootloader waits for a first byte
_BOOT_AFTER_BYTE = 7.0  # and for each further one

Encoders = Literal["good", "frozen", "reversed", "left reversed", "swapped"]
_WIRING = {  # How much of the left and the right wheel's travel goes into each count.
    "good": ((1, 0), (0, 1)),
    "frozen": ((0, 0), (0, 0)),
    "reversed": ((-1, 0), (0, -1)),
    "left reversed": ((-1, 0), (0, 1)),
    "swapped": ((0, 1), (1, 0)),
}


class SerialBase(Robot):
    """Bad `encoders` falsify the counts only: the wheels keep to their speeds, where a real PID loop would run away.

    With `mega`, each opening of the port resets the board. Otherwise only `plug_in` does.
    """

    def __init__(
        self, port: Path, start: Pose, traits: Traits, *, ticks_per_rev: int = 1920, mega: bool = False
    ) -> None:
        super().__init__(start, traits)
        self.port = port
        self.encoders: Encoders = "good"
        self._ticks_per_rev = ticks_per_rev
        self._tick_length = math.tau * WHEEL_RADIUS / ticks_per_rev
        self._mega = mega
        self._master: int | None = None
        self._old_terminals = contextlib.ExitStack()
        self._is_open = False
        self._line = b""
        self._counts = [0.0, 0.0]
        self._counted_wheels = self.body.wheels
        self._stops_at = math.inf
        self._boots_until = -math.inf

    def __exit__(self, *exception: object) -> None:
        with self._old_terminals:
            super().__exit__(*exception)

    @property
    def is_in_use(self) -> bool:
        return self._is_open

    def bench_entry(self) -> dict[str, Any]:
        return {
            "driver": "arduino-diffdrive",
            "port": str(self.port),
            "wheel_radius": WHEEL_RADIUS,
            "track": TRACK,
            "ticks_per_rev": self._ticks_per_rev,
        }

    def _connect(self, now: float) -> None:
        self._master, slave = os.openpty()
        tty.setraw(slave)
        name = os.ttyname(slave)
        os.close(slave)
        os.set_blocking(self._master, False)
        self._reset(now)
        self.port.symlink_to(name)

    def _disconnect(self) -> None:
        if self._master is not None:
            # A run keeps its lock on the terminal's name. Staying open keeps that name from a test that runs beside it.
            self._old_terminals.callback(os.close, os.open(self.port, os.O_RDONLY | os.O_NOCTTY))
            self.port.unlink()
            os.close(self._master)
        self._master = None
        self._is_open = False

    def _descriptor(self) -> int | None:
        return self._master if self._is_open else None  # While the port is closed, a wait would return at once.

    def _tick(self, now: float) -> None:
        self._count()
        if now >= self._stops_at:
            self.body.drive(0.0, 0.0, now)
        data = self._read(now)
        if data and now < self._boots_until:
            self._boots_until = now + _BOOT_AFTER_BYTE
            self._log("rejected", f"{data!r} went to the bootloader", now)
            return
        *lines, self._line = (self._line + data).split(b"\r")
        for line in lines:
            reply = self._obey(line.decode("latin-1"), now)
            with contextlib.suppress(OSError):  # Nobody reads the port.
                os.write(self._master, reply.encode() + b"\r\n")

    def _read(self, now: float) -> bytes:
        if self._master is None:
            return b""
        try:
            data = os.read(self._master, 4096)
        except BlockingIOError:
            data = b""
        except OSError:  # No process has the port open.
            self._is_open = False
            return b""
        if self._mega and not self._is_open:
            self._reset(now)
            self._boots_until = now + _BOOT
            self._log("stop", "a reset, as the port was opened", now)
        self._is_open = True
        return data

    def _reset(self, now: float) -> None:
        self.body.drive(0.0, 0.0, now)
        self._counts = [0.0, 0.0]
        self._line = b""

    def _count(self) -> None:
        left, right = (new - old for new, old in zip(self.body.wheels, self._counted_wheels, strict=True))
        self._counted_wheels = self.body.wheels
        for side, (of_left, of_right) in enumerate(_WIRING[self.encoders]):
            self._counts[side] += (of_left * left + of_right * right) / self._tick_length

    def _obey(self, line: str, now: float) -> str:
        word, *arguments = line.split(" ")
        letter = word[-1:]  # The firmware keeps the last letter before a space.
        if letter == "m":
            left, right = (_integer(text) * self._tick_length / _FRAME for text in [*arguments, "", ""][:2])
            self.body.drive((left + right) / 2, (right - left) / TRACK, now)
            self._stops_at = now + _AUTO_STOP
            self._log("move" if left or right else "stop", line, now)
            return "OK"
        if letter == "r":
            self._reset(now)
            self._log("stop", line, now)
            return "OK"
        self._log("other", line, now)
        replies = {"e": f"{int(self._counts[0])} {int(self._counts[1])}", "b": "57600", "u": "OK"}
        return replies.get(letter, "Invalid Command")


def _integer(text: str) -> int:
    """As `atoi` reads it."""
    digits = re.match(r"[-+]?\d+", text)
    return int(digits[0]) if digits else 0
