"""Opens a recording for a command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hil.core.text import printable

if TYPE_CHECKING:
    from hil.record.reader import Recording


def open_recording(path: Path) -> "Recording":
    """If the recording is damaged, a warning on standard error says what is missing."""
    from hil.record.reader import Recording

    recording = Recording(path)
    if damage := recording.damage:
        print(printable(f"warning: {damage}"), file=sys.stderr)
    return recording
