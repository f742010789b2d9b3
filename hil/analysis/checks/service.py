"""Every request of a service is completed in time.

A request is known by the `id` in its messages. It lasts from the first whose `status` is `requested` to the first
after that whose `status` is `completed`, so that repeating either changes nothing.
"""

from dataclasses import dataclass

from hil.analysis.check import Check, CheckSettings, Outcome
from hil.analysis.timeline import Gap, Window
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
    took_ns: int | None = None

    def __str__(self) -> str:
        return f"{self.name!r}, requested at {to_seconds(self.made_ns):.2f} s,"


class Service(Check[ServiceCheckSettings]):
    Settings = ServiceCheckSettings

    def __init__(self, settings: ServiceCheckSettings, scenario: Scenario) -> None:
        super().__init__(settings, scenario)
        self._requests: dict[str | int, _Request] = {}
        self._end = 0.0

    @property
    def is_waiting(self) -> bool | None:
        """Never False: it cannot know that the last request has been made, so it is no reason to end a run."""
        return True if not self._requests or self._open() else None

    def is_spoilt_by(self, gap: Gap) -> bool:
        return False

    def observe(self, window: Window) -> None:
        self._end = window.end
        for message in window.messages:
            match message.body if message.subject == self.settings.subject else None:
                case {"id": str(key) | int(key), "status": str(status)}:
                    if status == "requested":
                        self._requests.setdefault(key, _Request(str(key), message.sender, message.stamp_ns))
                    elif (request := self._requests.get(key)) and request.took_ns is None:
                        request.status = status
                        if status == "completed":
                            request.took_ns = message.stamp_ns - request.made_ns

    def outcome(self) -> Outcome:
        limit = self.settings.within
        if not self._requests:
            return Outcome(False, None, f"nothing was requested on the subject '{self.settings.subject}'")
        if unfinished := self._open():
            oldest = unfinished[0]
            detail = f"{oldest} was not completed by {self._end:.2f} s; its last status was {oldest.status!r}"
            return Outcome(False, None, detail, t=self._end, agents=(oldest.sender,))
        slowest = max(self._requests.values(), key=lambda request: request.took_ns or 0)
        took_ns = slowest.took_ns or 0
        took, t = to_seconds(took_ns), to_seconds(slowest.made_ns + took_ns)
        detail = f"{slowest} took {took:.2f} s, the longest of {len(self._requests)}; the limit is {limit:g} s"
        return Outcome(took_ns <= to_ns(limit), took, detail, limit - took, t, (slowest.sender,))

    def _open(self) -> list[_Request]:
        return [request for request in self._requests.values() if request.took_ns is None]
