"""What the commands that read a recording share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hil.core.text import printable

if TYPE_CHECKING:
    from hil.record.reader import Recording


def open_recording(path: Path) -> "Recording":
    """Warns on standard error of what a damaged one lacks."""
    from hil.record.reader import Recording

    recording = Recording(path)
    if damage := recording.damage:
        print(printable(f"warning: {damage}"), file=sys.stderr)
    return recording
