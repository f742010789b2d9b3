"""Where a recording is written."""

import re
import secrets
from datetime import datetime
from pathlib import Path


def recording_path(record: str | Path | bool, scenario: str) -> Path | None:
    """The file for the argument `record`: the path that it gives, a new file under runs/ if True, or None if False."""
    if isinstance(record, bool):
        return new_recording_path(scenario) if record else None
    return Path(record)


def new_recording_path(title: str) -> Path:
    name = re.sub(r"[^\w-]+", "-", title)[:40].strip("-")
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.mcap")
