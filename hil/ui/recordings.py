"""What the commands that read a recording share."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from hil.core.errors import InputError
from hil.ui.text import printable

if TYPE_CHECKING:
    from hil.record.reader import Recording


def open_recording(path: Path) -> "Recording":
    """Warns on standard error of what a damaged one lacks."""
    from hil.record.reader import Recording

    recording = Recording(path)
    if damage := recording.damage:
        print(printable(f"warning: {damage}"), file=sys.stderr)
    return recording


@contextlib.contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """A file to fill from a recording. It takes the place of an earlier one only once it is whole."""
    from hil.record.reader import is_recording

    try:
        if path.exists() and not path.is_file():  # A pipe or /dev/stdout cannot be replaced.
            with path.open("wb") as file:
                yield file
            return
        if path.exists() and is_recording(path):
            raise InputError(f"{path} is a recording, and a recording is never overwritten.")
        target = path.resolve()
        draft = target.with_name(f".{target.name}.part")
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise  # Whoever was reading has had enough, which is no fault of the path.
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
