"""Compiles the reference firmware, and runs it as an emulated board in simulated time."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML

from tests.hardware.bench import TICK_NS, InMemory, settings_of
from tests.support import ROOT

FIRMWARE = ROOT / "devices" / "firmware"
BOOTLOADERS = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")
BOOTLOADER = BOOTLOADERS / "atmega" / "ATmegaBOOT_168_atmega328_pro_8MHz.hex"  # a Pro Mini's
FREQUENCY = 8_000_000  # It takes half as long to emulate as 16 MHz does.


def build(folder, *edits):
    """The shipped bench's devices, built in `folder`. An edit is a file, a text in it, and its replacement."""
    shutil.copytree(FIRMWARE, folder, dirs_exist_ok=True)
    for name, before, after in edits:
        [file] = folder.rglob(name)
        assert before in file.read_text()
        file.write_text(file.read_text().replace(before, after))
    make = ["make", "--silent", "-C", folder, f"FREQUENCY={FREQUENCY}", "BUILD=."]
    subprocess.run(make, check=True, capture_output=True)
    devices = YAML(typ="safe").load(folder / "emulated.bench.yaml")["devices"]
    for firmware in (device["firmware"] for device in devices.values()):
        elf = folder / Path(firmware["elf"]).name
        firmware |= {"elf": str(elf), "frequency": FREQUENCY, "bootloader": str(BOOTLOADER)}
    return devices


class Truth(NamedTuple):
    """What the motors really do. A door has only the left one."""

    ms: float
    left_power: float
    left: float
    right_power: float = 0.0
    right: float = 0.0

    @property
    def is_powered(self):
        return bool(self.left_power or self.right_power)

    @classmethod
    def of(cls, board, seconds):
        return cls(1000 * seconds, *(value for motor in board.motors for value in motor))


class Board(InMemory):
    """The driver, on a board that runs the sketch. `history` has the truth of every 10 ms."""

    def __init__(self, keys):
        super().__init__(settings_of(**keys))
        self.history = []
        self.clock.call_every(TICK_NS, lambda: self.history.append(Truth.of(self.fake, self.now)))

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self.fake.close()

    @property
    def truth(self):
        return self.history[-1]

    def run_without_driver(self, seconds):
        self.link.close()
        self.clock.run_until(self.clock.now_ns + round(seconds * 1e9))
