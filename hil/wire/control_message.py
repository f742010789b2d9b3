"""The base of the JSON messages that run a run, and the splitting of those that are larger than a packet."""

import re
from collections.abc import Collection
from typing import Annotated, Any, AnyStr, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hil.core.time import NEVER
from hil.wire.codec import LARGEST_PACKET, BadPacket

Time = Annotated[int, Field(ge=-NEVER, le=NEVER)]

_PART_SIZE = 250_000  # characters; a part must also fit the body of a log record


class ControlMessage(BaseModel):
    # Unknown keys are ignored, so that another version can get far enough to be told that it differs.
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)
    largest: ClassVar[int] = LARGEST_PACKET

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_defaults=True)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        if len(payload) > cls.largest:
            raise BadPacket("an oversized control message")
        try:
            return cls.model_validate_json(payload)
        except ValidationError as error:
            words = re.findall("[A-Z][a-z]*", cls.__name__)
            raise BadPacket(f"not a {' '.join(words).lower()}") from error


def split(data: AnyStr, size: int) -> list[AnyStr]:
    """Cut data into pieces of this size. The last is shorter, even if that makes it empty, and so marks the end."""
    return [data[start : start + size] for start in range(0, len(data) + 1, size)]


class MessagePart(ControlMessage):
    """A numbered piece of a text in base 64 that may be larger than a packet."""

    part: int
    parts: int
    base64: str

    @classmethod
    def split(cls, text: str, **fields: Any) -> list[Self]:
        pieces = split(text, _PART_SIZE)
        return [cls(part=number, parts=len(pieces), base64=piece, **fields) for number, piece in enumerate(pieces)]

    @classmethod
    def join(cls, parts: Collection[Self]) -> str | None:
        """The text of these parts, in whatever order they came. None if one is missing."""
        if {each.parts for each in parts} != {len(parts)}:
            return None
        return "".join(each.base64 for each in sorted(parts, key=lambda each: each.part))
