"""The bench's description of a device that exchanges lines of JSON or CSV."""

from string import Template
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hil.core.errors import suggest
from hil.core.settings import Number, Settings, Whole
from hil.hardware.doors.driver_support import USUAL_WORDS, check_words
from hil.hardware.parsing.json_fields import check_not_nested
from hil.hardware.settings import DoorFeedback, SerialSettings

Quantity = Literal["x", "y", "z", "heading", "t", "state", "position", "distance", "occupancy", "v", "w", "ttl"]
Use = Literal["pose", "door", "sensor", "controller"]

LONGEST_LINE = 1000  # bytes

_QUANTITIES: dict[Use, set[str]] = {
    "pose": {"x", "y", "z", "heading", "t"},
    "door": {"state", "position"},
    "sensor": {"distance", "occupancy"},
    "controller": {"v", "w", "ttl"},
}
_NEEDED = {"pose": {"x", "y"}, "controller": {"v", "w"}}
_COARSEST_STEP = 0.1  # m/s, rad/s or s; a speed that was rounded by more could be far over its limit
_ALLOWED_LINES = {"pose": {"drive"}, "door": {"open", "close"}, "sensor": set(), "controller": {"state"}}
_PLACEHOLDERS = {"drive": ("v", "w", "ttl"), "state": ("x", "y", "heading", "t", "v", "w")}


class LinesToSend(Settings):
    """Each line is a template, in which placeholders such as `$v` stand for numbers."""

    drive: str | None = None
    open: str | None = None
    close: str | None = None
    state: str | None = None

    @model_validator(mode="after")
    def _can_be_filled(self) -> Self:
        for line, text in self.templates().items():
            allowed = _PLACEHOLDERS.get(line, ())
            template = Template(text)
            if not template.is_valid():
                raise ValueError(f"in `{line}`, a $ must be followed by a name. Write $$ for a plain $.")
            for name in template.get_identifiers():
                if name not in allowed:
                    raise ValueError(f"`{line}` cannot hold ${name}. {suggest(name, allowed)}")
            if line == "drive" and not {"v", "w"} <= set(template.get_identifiers()):
                raise ValueError("`drive` must hold $v and $w, or it could not say stop.")
        if self.close and self.open in (None, self.close):
            raise ValueError("`close` needs an `open` that differs from it. One lost toggle would swap them.")
        return self

    def templates(self) -> dict[str, str]:
        return {line: text for line, text in self if text}


class SerialLinesSettings(SerialSettings):
    format: Literal["json", "csv"] = "json"
    separator: Annotated[str, Field(min_length=1)] = ","
    prefix: str = ""
    line_end: Literal["lf", "crlf", "cr"] = "lf"
    read: dict[Quantity, str]
    scale: dict[Quantity, Number] = Field(default_factory=dict)
    values: dict[str, str] | None = None
    odometry: bool = False
    send: LinesToSend = LinesToSend()
    decimals: Annotated[Whole, Field(ge=0, le=9)] = 4

    @model_validator(mode="after")
    def _reads_one_thing(self) -> Self:
        if missing := _NEEDED.get(self.use, set()) - self.read.keys():
            raise ValueError(f"to read a {self.use}, `read` also needs {' and '.join(sorted(missing))}.")
        if self.format == "json":
            check_not_nested(*self.read.values())
        else:
            for name, column in self.read.items():
                if column not in map(str, range(1, LONGEST_LINE)):
                    raise ValueError(f"in CSV, `read.{name}` is a column's number, counted from 1; not '{column}'.")
        if self.values is not None:
            if self.word_quantity is None:
                raise ValueError("`values` are for `state` or `occupancy`, and neither is read.")
            check_words(self.word_quantity, self.values)
        if 0 in self.scale.values():
            raise ValueError("a `scale` is the size of one of the device's units, so it cannot be 0.")
        if self.odometry and "heading" not in self.read:
            raise ValueError("`odometry` needs x, y and heading under `read`.")
        if unsupported := self.send.templates().keys() - _ALLOWED_LINES[self.use]:
            raise ValueError(
                f"a {self.use} cannot be sent `{min(unsupported)}`. {suggest('', sorted(_ALLOWED_LINES[self.use]))}"
            )
        return self

    @model_validator(mode="after")
    def _drives_in_fine_steps(self) -> Self:
        for name in Template(self.send.drive or "").get_identifiers():
            step = abs(self.unit(name)) / 10**self.decimals
            if step > _COARSEST_STEP:
                remedy = f"Give more `decimals`, or the device's unit as `scale.{name}`."
                raise ValueError(f"${name} would be rounded to steps of {step:g}. {remedy}")
        return self

    def unstated(self) -> dict[str, str]:
        if "heading" not in self.read or "odometry" in self.model_fields_set:  # Odometry always has a heading.
            return {}
        return {"odometry": "if odometry is mistaken for a position in the world, the geofence is in the wrong place"}

    @property
    def use(self) -> Use:
        for use, quantities in _QUANTITIES.items():
            if self.read and quantities.issuperset(self.read):
                return use
        choices = "; ".join(f"a {use} ({', '.join(sorted(names))})" for use, names in _QUANTITIES.items())
        raise ValueError(f"`read` must describe one of these: {choices}.")

    @property
    def word_quantity(self) -> Quantity | None:
        """The quantity that the device reports as a word and not as a number, if any."""
        return next((name for name in self.read if name in USUAL_WORDS), None)

    @property
    def words(self) -> dict[str, str]:
        return self.values or USUAL_WORDS.get(self.word_quantity or "", {})

    @property
    def end(self) -> bytes:
        return {"lf": b"\n", "crlf": b"\r\n", "cr": b"\r"}[self.line_end]

    def is_push_button(self) -> bool:
        return self.push_button or bool(self.send.open and not self.send.close)

    def door_feedback(self) -> DoorFeedback | None:
        if self.use != "door":
            return "nothing"
        if "position" in self.read:
            return "position"
        return None if "opening" in self.words.values() else "contact"

    def senses_occupancy(self) -> bool:
        return "occupancy" in self.read

    def unit(self, name: str) -> float:
        """The size of the device's unit for this quantity, in SI units."""
        return next((scale for quantity, scale in self.scale.items() if quantity == name), 1.0)
