"""The keys that say how a file of trajectories is read. Each overrides what the file states, or adds what it omits."""

import unicodedata
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hil.core.settings import Period, Positive, Settings

Meaning = Literal["agent", "kind", "t", "frame", "x", "y", "z"]
Column = Annotated[int, Field(ge=1, strict=True)] | Annotated[str, Field(strict=True)] | None
Label = Annotated[str, Field(min_length=1), AfterValidator(lambda text: unicodedata.normalize("NFC", text))]
"""Unlike a name, it may hold slashes, as the topics and frames of a bag do."""


class ReadOptions(Settings):
    columns: dict[Meaning, Column] = Field(default_factory=dict)
    """A title, or a number that counts from 1. None says that the file has no such column."""
    unit: Literal["m", "cm", "mm"] | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    frame_rate: Positive | None = None
    up: Literal["z", "y", "-y"] | None = None
    max_speed: Positive = 10.0
    max_gap: Period | None = None
    skip_zeros: bool | None = None
    only: Annotated[tuple[Label, ...], Field(min_length=1)] | None = None
    fixed_frame: Label | None = None
