"""The files that commands write. An output replaces only an earlier output of its own kind.

A file's first bytes identify its kind. When a format changes, its pattern must still match what earlier releases
wrote.
"""

import contextlib
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from hil.core.errors import InputError

_BYTES_EXAMINED = 65_536
_TEMPORARY = ".hil-{}.part"
_REPORT = (
    rb"\s*<!doctype html>.{,200}"
    rb"""content="default-src 'none'; style-src 'unsafe-inline'; img-src data:[^>]*>\s*"""
    rb"""<link rel="icon" href="data:,">\s*<title>[^<]*: """
)


@dataclass(frozen=True)
class OutputKind:
    name: str
    option: str
    beginning: bytes
    """A regular expression that matches the start of such a file."""


POSES = OutputKind("a table of poses", "--csv", rb"t,agent,kind,x,y,z,heading,speed,source(,age)?\n")
EVENTS = OutputKind("a table of events", "--events", rb"t,agent,subject,status,id,latency,detail\n")
# After MCAP's magic come the header's opcode and length, an empty profile, and the library's name.
FOXGLOVE = OutputKind("an export for Foxglove", "--foxglove", rb"\x89MCAP0\r\n\x01.{8}\0\0\0\0\x03\0\0\0hil")
ROSBAG = {
    "metadata.yaml": OutputKind("from an export of a bag", "--rosbag", rb"# Written by hil export\.\n"),
    "hil_0.mcap": OutputKind(
        "from an export of a bag", "--rosbag", rb"\x89MCAP0\r\n\x01.{8}\x04\0\0\0ros2\x0a\0\0\0hil export"
    ),
}
RUN_REPORT = OutputKind("a run's report", "--output", _REPORT + rb"(?!sweep<)[a-z ]+</title>")
SWEEP_REPORT = OutputKind("a sweep's report", "--report", _REPORT + rb"sweep</title>")
FAILING_SCENARIO = OutputKind("a scenario from a search", "--output", rb"# Found by hil search\.\n")
COMPARISON = OutputKind("a picture from hil compare", "--output", rb"\x89PNG.{,64}tEXtSoftware\0hil compare")
MAP_PICTURE = OutputKind(
    "a picture from hil map", "--output", rb"\x89PNG.{,64}tEXtSoftware\0hil map|<!-- Drawn by hil map\. -->"
)
SAVED_MAP = OutputKind("a saved map", "--save", rb'\{\s*"hil_map"')
JUNIT = OutputKind("JUnit XML", "--junit", rb"(<\?xml[^>]*>)?\s*<testsuites?[\s/>]")


def check_output(path: Path, kind: OutputKind) -> None:
    """Raises `InputError` unless writing to the path would lose nothing but an earlier output of this kind."""
    with _as_input_error(path):
        if not path.exists() or _is_stream(path):
            return
        with path.open("rb") as file:
            beginning = file.read(_BYTES_EXAMINED)
    if beginning and not re.match(kind.beginning, beginning, re.DOTALL):
        raise InputError(f"{path} is not {kind.name}, so it is never overwritten. Choose another {kind.option}.")


@contextlib.contextmanager
def output_file(path: Path, kind: OutputKind) -> Iterator[BinaryIO]:
    """Open a temporary file, which replaces `path` only when the block ends without an error."""
    check_output(path, kind)
    with _as_input_error(path):
        if _is_stream(path):
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        temporary = target.with_name(_TEMPORARY.format(secrets.token_hex(8)))
        try:
            with temporary.open("xb") as file:
                yield file
            check_output(path, kind)  # Another file may have been saved there during a long sweep.
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def check_output_folder(folder: Path, kinds: Mapping[str, OutputKind]) -> None:
    """As `check_output`, for a folder that holds the files with these names, and no others."""
    option = next(iter(kinds.values())).option
    with _as_input_error(folder):
        if not folder.exists():
            return
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Choose another {option}.")
        for path in sorted(folder.iterdir()):
            if path.name in kinds and path.is_file():
                check_output(path, kinds[path.name])
            elif not path.match(_TEMPORARY.format("*")):  # A command that was killed leaves such a file.
                problem = f"{path} is not from an earlier export, so its folder is never overwritten."
                raise InputError(f"{problem} Choose a new or empty folder for {option}.")


@contextlib.contextmanager
def output_folder(folder: Path, kinds: Mapping[str, OutputKind]) -> Iterator[dict[str, BinaryIO]]:
    """As `output_file`, for each file of a folder. After an error, a folder that was created here is removed again."""
    check_output_folder(folder, kinds)
    with _as_input_error(folder), contextlib.ExitStack() as undo:
        if not folder.exists():
            folder.mkdir()
            undo.callback(folder.rmdir)
        with contextlib.ExitStack() as stack:
            files = {name: stack.enter_context(output_file(folder / name, kind)) for name, kind in kinds.items()}
            yield files
            for file in files.values():
                file.flush()  # A full disk must show before the first file is replaced.
        undo.pop_all()


def _is_stream(path: Path) -> bool:
    """A pipe or a terminal holds nothing that could be lost, and cannot be replaced."""
    return path.is_fifo() or path.is_char_device()


@contextlib.contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has stopped reading, and nothing is wrong with the path.
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
