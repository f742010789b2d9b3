"""The part of a lockstep run's digest that covers what its devices and outside programs have sent."""

from collections.abc import Iterable

from hil.core.messages import MEASURE, Frame, Message, Source
from hil.core.random import hash_text
from hil.core.scenario import Scenario


class InputDigest:
    """A sum of hashes, so the order in which the items come makes no difference."""

    def __init__(self, scenario: Scenario, entries: Iterable[str]) -> None:
        self._senders = {scenario.names[scenario.select(entry).start] for entry in entries}
        self._sum = 0

    def add(self, item: Frame | Message) -> None:
        if not self._senders:
            return
        if isinstance(item, Frame):
            if item.source == Source.MEASURED:
                self._sum += hash_text(b"%d/%b%b" % (item.stamp_ns, item.agents.tobytes(), item.motion.tobytes()))
        elif item.sender in self._senders and item.subject != MEASURE:
            self._sum += hash_text(f"{item.stamp_ns}/{item.sender}/{item.subject}/{item.to}/".encode() + item.json)

    def value(self) -> bytes:
        """Empty for a run that has no such input."""
        return (self._sum % 2**64).to_bytes(8, "little") if self._senders else b""
