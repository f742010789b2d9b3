"""The process that emulates one board. emulator.c describes its commands."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from hil.core.errors import HilError, InputError
from hil.hardware.emulation.settings import DoorDrive, Emulation

_SOURCE = Path(__file__).with_name("emulator.c")
_PREFIXES = ("/usr", "/usr/local", "/opt/homebrew")
_ELF_MAGIC = b"\x7fELF"
_AVR_MACHINE = b"\x53\x00"  # at offset 18 of the ELF header


class MotorState(NamedTuple):
    power: float
    """From -1 to 1."""
    position: float
    """A wheel's encoder counts, or how far a door is open."""


class BoardState(NamedTuple):
    baud: float
    """0 until the firmware has set up its serial port."""
    motors: list[MotorState]
    sent: bytes


class Emulator:
    """The process ends when its input closes, so it cannot outlive this one."""

    def __init__(self, settings: Emulation) -> None:
        _check_files(settings)
        self._elf = settings.elf
        arguments = [settings.elf, settings.chip, str(settings.frequency)]
        if settings.bootloader is not None:
            arguments.append(settings.bootloader)
        self._process = subprocess.Popen(
            [_compiled(), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # Ctrl-C must not look like a crash of the firmware.
        )
        self._commands: list[str] = []
        for motor in settings.motors:
            pins = ("-" if name is None else settings.port_pin(name) for name in motor.pins())
            self.command("door" if isinstance(motor, DoorDrive) else "wheel", *pins)

    def command(self, *words: object) -> None:
        """A command takes effect with the next `run_until`."""
        self._commands.append(" ".join(map(str, words)) + "\n")

    def run_until(self, seconds: float) -> BoardState:
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        self.command("run", round(seconds * 1e6))
        try:
            os.write(process.stdin.fileno(), "".join(self._commands).encode())
            baud, *numbers, sent = process.stdout.readline().split()
        except (BrokenPipeError, ValueError):
            stop = f"the firmware {self._elf} crashed or halted, {seconds:.2f} s after its start"
            raise HilError(f"{stop}. Check that it was built for this `chip`.") from None
        self._commands.clear()
        values = list(map(float, numbers))
        return BoardState(float(baud), list(map(MotorState, values[::2], values[1::2])), bytes.fromhex(sent[1:]))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


def _check_files(settings: Emulation) -> None:
    try:
        header = Path(settings.elf).read_bytes()[:20]
        is_hex = settings.bootloader is None or Path(settings.bootloader).read_bytes().startswith(b":")
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}. Build the firmware first.") from None
    if not header.startswith(_ELF_MAGIC) or header[18:] != _AVR_MACHINE:
        raise InputError(f"{settings.elf} is not an ELF file for an AVR. The compiler leaves one beside the .hex file.")
    if not is_hex:
        raise InputError(f"{settings.bootloader} is not an Intel HEX file.")


def _compiled() -> Path:
    """The emulator's program. It is compiled on first use, because it must match the machine's simavr."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hil")
    program = cache / f"emulator-{hashlib.sha256(_SOURCE.read_bytes()).hexdigest()[:16]}"
    if program.exists():
        return program
    paths = [option for prefix in _PREFIXES for option in (f"-I{prefix}/include/simavr", f"-L{prefix}/lib")]
    remedy = "It needs a C compiler and simavr: apt install gcc libsimavr-dev"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:  # Several runs may compile at the same time.
            draft = Path(folder, "emulator")
            command = ["cc", "-O2", *paths, str(_SOURCE), "-lsimavr", "-lm", "-o", str(draft)]
            subprocess.run(command, check=True, capture_output=True, text=True)
            draft.replace(program)
    except OSError as error:
        raise InputError(f"cannot build the emulator: {error.filename}: {error.strerror}. {remedy}") from None
    except subprocess.CalledProcessError as error:
        raise InputError(f"cannot build the emulator: {error.stderr.splitlines()[0]}. {remedy}") from None
    return program
