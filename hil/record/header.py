"""The first message of every recording: what was run, and with what."""

from typing import Any

from pydantic import BaseModel

from hil.core.scenario import Scenario
from hil.wire.control import Clock

FORMAT = 1
PROFILE = "hil"
HEADER_TOPIC, RESULT_TOPIC = "run/header", "run/result"


class Header(BaseModel):
    format: int = FORMAT
    run: str
    started: str
    clock: Clock
    scenario: Scenario
    bench: dict[str, Any] | None
    fake: bool
    versions: dict[str, str]
    """Of the software, and the class of CPU: a digest is promised only where they are the same."""
