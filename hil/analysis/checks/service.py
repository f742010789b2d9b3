"""Every request of a service is completed in time.

A request is known by the `id` in its messages. It lasts from the first whose `status` is `requested` to the first
after that whose `status` is `completed`, so that repeating either changes nothing.
"""

from dataclasses import dataclass
from typing import Self

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.timeline import Gap, Window
from hil.core.messages import Message
from hil.core.scenario import Scenario
from hil.core.settings import Duration, Name
from hil.core.time import to_ns, to_seconds


class ServiceCheckSettings(CheckSettings):
    subject: Name
    within: Duration


@dataclass
class _Request:
    name: str
    sender: str
    made_ns: int
    status: str = "requested"

    def __str__(self) -> str:
        return f"{self.name!r}, requested at {to_seconds(self.made_ns):.2f} s,"


class Service(Check[ServiceCheckSettings]):
    Settings = ServiceCheckSettings

    def __init__(self, settings: ServiceCheckSettings) -> None:
        self.settings = settings
        self._known: set[str | int] = set()
        self._open: dict[str | int, _Request] = {}
        self._slowest: tuple[int, _Request] | None = None
        self._end = 0.0

    @classmethod
    def build(cls, settings: ServiceCheckSettings, scenario: Scenario) -> Self:
        return cls(settings)

    @property
    def is_waiting(self) -> bool | None:
        """Never False: it cannot know that the last request has been made, so it is no reason to end a run."""
        return True if not self._known or self._open else None

    def is_spoilt_by(self, gap: Gap) -> bool:
        return False

    def observe(self, window: Window) -> None:
        self._end = window.end
        for message in window.messages:
            match message.body if message.subject == self.settings.subject else None:
                case {"id": str(key) | int(key), "status": str(status)}:
                    self._note(key, status, message)

    def outcome(self) -> Outcome:
        limit = self.settings.within
        if oldest := next(iter(self._open.values()), None):
            detail = f"{oldest} was not completed by {self._end:.2f} s; its last status was {oldest.status!r}"
            margin = limit - (self._end - to_seconds(oldest.made_ns))
            return Outcome(False, None, detail, margin, self._end, (oldest.sender,))
        if self._slowest is None:
            return Outcome(False, None, f"nothing was requested on the subject '{self.settings.subject}'")
        took_ns, slowest = self._slowest
        took, t = to_seconds(took_ns), to_seconds(slowest.made_ns + took_ns)
        detail = f"{slowest} took {took:.2f} s, the longest of {len(self._known)}; the limit is {limit:g} s"
        return Outcome(took_ns <= to_ns(limit), took, detail, limit - took, t, (slowest.sender,))

    def _note(self, key: str | int, status: str, message: Message) -> None:
        if status == "requested":
            if key not in self._known:
                self._known.add(key)
                self._open[key] = _Request(str(key), message.sender, message.stamp_ns)
        elif request := self._open.get(key):
            request.status, took_ns = status, message.stamp_ns - request.made_ns
            if status == "completed":
                del self._open[key]
                if self._slowest is None or took_ns > self._slowest[0]:
                    self._slowest = (took_ns, request)
