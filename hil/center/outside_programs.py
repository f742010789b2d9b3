"""Outside programs, such as a lab's real server, that stand in for a back end of the scenario.

They keep no simulation time and number no packets. So they publish under `outside/`, and the center stamps each
message and sends it on as an ordinary service message, which is recorded like any other.
"""

import time
from collections.abc import Iterable

import pydantic_core

from hil.core.messages import COMMAND, CONTROL, DOOR, Message, to_json
from hil.core.settings import check_name
from hil.models.participant.protocol import STEER
from hil.wire.codec import LARGEST_PACKET, BadPacket
from hil.wire.topics import ALIVE


class OutsidePrograms:
    def __init__(self, names: Iterable[str]) -> None:
        self._heard_at: dict[str, float | None] = dict.fromkeys(names)

    def awaited(self) -> list[str]:
        return [name for name, heard_at in self._heard_at.items() if heard_at is None]

    def silent(self, seconds: float) -> list[str]:
        return [name for name, at in self._heard_at.items() if at is not None and time.monotonic() - at > seconds]

    def reset_silence(self) -> None:
        """Their broker is unreachable, so their silence does not count."""
        self._heard_at = {name: at and time.monotonic() for name, at in self._heard_at.items()}

    def to_message(self, subject: str, sender: str, payload: bytes, stamp_ns: int, sequence: int) -> Message | None:
        """The service message that a program's packet stands for. None if it only says that it is alive."""
        if sender not in self._heard_at:
            raise BadPacket("a message from no outside program of this run")
        self._heard_at[sender] = time.monotonic()
        if subject == ALIVE:
            return None
        if subject in (COMMAND, CONTROL, DOOR, STEER) or len(payload) > LARGEST_PACKET:
            raise BadPacket("an outside message that is oversized or on a reserved subject")
        try:
            fields = pydantic_core.from_json(payload, allow_inf_nan=False)
            body = to_json(fields["body"])
            subject = check_name(subject)
            to = None if fields.get("to") is None else check_name(fields["to"])
        except (ValueError, KeyError, AttributeError, TypeError):
            raise BadPacket("an outside message that is not JSON with a body") from None
        return Message(subject, sender, stamp_ns, sequence, body, to, latched=fields.get("latched") is True)
