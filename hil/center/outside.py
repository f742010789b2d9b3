"""Outside programs, such as a lab's real server, that stand in for a back end of the scenario.

They keep no simulation time and number no packets. So they publish under `outside/`, and the center stamps each
message and sends it on as an ordinary service message, which is recorded like any other.
"""

import time
from collections import Counter
from collections.abc import Iterable

import pydantic_core

from hil.core.messages import COMMAND, CONTROL, DOOR, Message, to_json
from hil.core.settings import check_name
from hil.models.participant.protocol import STEER
from hil.wire.codec import LARGEST_PACKET, Garbage, Origin
from hil.wire.topics import ALIVE


class OutsidePrograms:
    def __init__(self, names: Iterable[str]) -> None:
        self._heard_at: dict[str, float | None] = dict.fromkeys(names)
        self._places: Counter[str] = Counter()

    def awaited(self) -> list[str]:
        return [name for name, heard_at in self._heard_at.items() if heard_at is None]

    def silent(self, seconds: float) -> list[str]:
        return [name for name, at in self._heard_at.items() if at is not None and time.monotonic() - at > seconds]

    def excuse(self) -> None:
        """Their broker is away, so their silence says nothing about them."""
        self._heard_at = {name: at and time.monotonic() for name, at in self._heard_at.items()}

    def adopt(self, subject: str, sender: str, payload: bytes, stamp_ns: int) -> tuple[Message, Origin] | None:
        """The service message that a program's packet stands for; None for a mere sign of life."""
        if sender not in self._heard_at:
            raise Garbage("a message from no outside program of this run")
        self._heard_at[sender] = time.monotonic()
        if subject == ALIVE:
            return None
        if subject in (COMMAND, CONTROL, DOOR, STEER) or len(payload) > LARGEST_PACKET:
            raise Garbage("an outside message that is oversized or on a reserved subject")
        try:
            fields = pydantic_core.from_json(payload, allow_inf_nan=False)
            to, body = fields.get("to"), to_json(fields["body"])
            subject, to = check_name(subject), None if to is None else check_name(to)
        except (ValueError, KeyError, AttributeError, TypeError):
            raise Garbage("an outside message that is not JSON with a body") from None
        origin = Origin(0, self.next_place(subject))
        return Message(subject, sender, stamp_ns, self._places.total(), body, to, fields.get("latched") is True), origin

    def next_place(self, subject: str) -> int:
        """In the center's own stream on this subject."""
        self._places[subject] += 1
        return self._places[subject] - 1
