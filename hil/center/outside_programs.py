"""Outside programs, such as a lab's real server, that stand in for a back end of a paced run.

They keep no simulation time and number no packets. So they publish under `outside/`, and the center stamps each
message and sends it on as an ordinary service message, which is recorded like any other.
"""

import time
from collections.abc import Iterable

import pydantic_core

from hil.core.messages import Decision, Message
from hil.wire.codec import LARGEST_PACKET, BadPacket
from hil.wire.outside import outside_item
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

    def stop_waiting(self) -> None:
        """The run is to start without them, only to end as invalid."""
        self._heard_at = {name: at or time.monotonic() for name, at in self._heard_at.items()}

    def to_item(
        self, subject: str, sender: str, payload: bytes, stamp_ns: int, sequence: int
    ) -> Message | Decision | None:
        """What a program's packet stands for. None if it only says that the program is alive."""
        if sender not in self._heard_at:
            raise BadPacket("a message from no outside program of this run")
        self._heard_at[sender] = time.monotonic()
        if subject == ALIVE:
            return None
        if len(payload) > LARGEST_PACKET:
            raise BadPacket("an outside message that is oversized")
        try:
            fields = pydantic_core.from_json(payload, allow_inf_nan=False)
        except ValueError:
            fields = None
        return outside_item(subject, fields, sender, stamp_ns, sequence)
