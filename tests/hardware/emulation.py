"""Compiles the reference firmware, and runs it under simavr behind a pseudo-terminal."""

import contextlib
import os
import subprocess
import threading
import tty
from pathlib import Path
from typing import NamedTuple

from tests.support import PROGRAMS, ROOT, background, wait_for

FIRMWARE = ROOT / "devices" / "firmware"
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
CORE = ARDUINO / "cores" / "arduino"
BOOTLOADER = ARDUINO / "bootloaders" / "atmega" / "ATmegaBOOT_168_atmega328_pro_8MHz.hex"  # a Pro Mini's
CORE_FILES = ["main.cpp", "HardwareSerial.cpp", "HardwareSerial0.cpp", "Print.cpp", "abi.cpp", "hooks.c"]
CORE_FILES += ["wiring.c", "wiring_analog.c", "wiring_digital.c"]
# At 16 MHz the emulator falls behind the wall clock. Debian's compiler does not define DECIMAL_DIG for the core.
AVR_GCC = ["avr-gcc", "-mmcu=atmega328p", "-DF_CPU=8000000L", "-DDECIMAL_DIG=__DECIMAL_DIG__", "-Os"]
AVR_GCC += ["-ffunction-sections", "-fdata-sections", "-I", CORE, "-I", ARDUINO / "variants" / "standard"]


def build(folder):
    """Leaves `emulator`, `base.elf` and `door.elf` in the folder."""
    assert CORE.exists(), "Arduino's AVR core is missing: `make test` installs it"
    strict = ["-Wall", "-Werror"]
    commands = [
        ["cc", "-O2", *strict, "-I/usr/include/simavr", PROGRAMS / "emulator.c", "-lsimavr", "-lm", "-o", "emulator"],
        [*AVR_GCC, "-c", "-w", "-std=gnu++11", *(CORE / name for name in CORE_FILES)],
    ]
    objects = [Path(name).with_suffix(".o") for name in CORE_FILES]
    for name in ("base", "door"):
        sketch = ["-std=gnu++11", "-x", "c++", FIRMWARE / f"hil_{name}" / f"hil_{name}.ino", "-x", "none"]
        library = ["-I", FIRMWARE / "libraries" / "HilLink"]
        commands.append([*AVR_GCC, *strict, *library, *sketch, *objects, "-Wl,--gc-sections", "-o", f"{name}.elf"])
    for command in commands:
        subprocess.run(command, cwd=folder, check=True)
    return folder


class Truth(NamedTuple):
    """What the motors really do. A door has only the left one."""

    ms: float
    left_power: float
    right_power: float
    left: float
    right: float

    @property
    def is_powered(self):
        return bool(self.left_power or self.right_power)


class Board:
    def __init__(self, process, port):
        self.port, self.history = port, []
        self._process = process

    @property
    def now(self):
        return self.history[-1]

    def press(self, key):
        self._process.stdin.write(key)
        self._process.stdin.flush()

    def after(self, ms):
        """A condition: the board has run for this long from now on."""
        end = self.now.ms + ms
        return lambda: self.now.ms >= end

    def watch(self):
        for line in self._process.stdout:
            if line[:1].isdigit() and line.endswith("\n"):  # simavr has its own say, too
                self.history.append(Truth(*map(float, line.split())))


@contextlib.contextmanager
def emulated(folder, name):
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    command = [folder / "emulator", name, folder / f"{name}.elf", BOOTLOADER, board_end]
    try:
        with background(*command, stdin=subprocess.PIPE, stderr=None, pass_fds=[board_end]) as process:
            board = Board(process, os.ttyname(host_end))
            watcher = threading.Thread(target=board.watch)
            watcher.start()
            try:
                wait_for(lambda: board.history)
                yield board
            finally:
                process.kill()
                watcher.join()
    finally:
        os.close(board_end)
        os.close(host_end)
