"""Where a recording is written."""

import re
import secrets
from datetime import datetime
from pathlib import Path


def recording_path(record: str | Path | bool, scenario: str) -> Path | None:
    """What the argument `record` stands for: a file, a new file under runs/ if it is true, or none if it is false."""
    if isinstance(record, bool):
        return new_recording_path(scenario) if record else None
    return Path(record)


def new_recording_path(title: str) -> Path:
    name = re.sub(r"[^\w-]+", "-", title)[:40].strip("-")
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.mcap")
