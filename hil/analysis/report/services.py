"""Statistics of the services: requests, as the check `service` counts them, and how busy the servers were."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from markupsafe import Markup

from hil.analysis.lift_waits import LiftWaits
from hil.analysis.report import charts
from hil.core.messages import Message
from hil.core.time import to_seconds
from hil.models.lift import LIFT, LIFT_REQUEST
from hil.models.services.protocol import BusReport, CourierReport

_ENDINGS = ("completed", "refused", "cancelled", "missed")
_MOST_DOTS = 1500


@dataclass(slots=True)
class _Request:
    made: float
    status: str = "requested"
    waited: float | None = None
    took: float | None = None
    server: str | None = None


@dataclass
class Service:
    """The requests on one subject, or the calls of one lift."""

    requests: dict[str | int, _Request] = field(default_factory=dict)

    @property
    def endings(self) -> Counter[str]:
        return Counter(each.status if each.status in _ENDINGS else "open" for each in self.requests.values())

    @property
    def waits(self) -> list[float]:
        return [each.waited for each in self.requests.values() if each.waited is not None]

    @property
    def durations(self) -> list[float]:
        return [each.took for each in self.requests.values() if each.took is not None]


@dataclass
class Server:
    jobs: set[object] = field(default_factory=set)
    _busy: float = 0.0
    _since: float = 0.0

    def set_jobs(self, jobs: set[object], t: float) -> None:
        self._busy = self._busy_by(t)
        self._since = t
        self.jobs = jobs

    def utilisation(self, end: float) -> float | None:
        """The share of the run in which the server had a job."""
        return self._busy_by(end) / end if end else None

    def _busy_by(self, t: float) -> float:
        return self._busy + (max(t - self._since, 0.0) if self.jobs else 0.0)


class Services:
    def __init__(self) -> None:
        self.subjects = defaultdict[str, Service](Service)
        self.servers = defaultdict[str, Server](Server)
        self._calls = defaultdict[str, dict[str, _Request]](dict)
        self._waits: dict[str, LiftWaits] = {}

    def add(self, message: Message) -> None:
        t = to_seconds(message.stamp_ns)
        if message.subject in (CourierReport.subject, BusReport.subject):
            self.servers.setdefault(message.sender, Server())  # A server that never gets a job is listed too.
        elif message.subject in (LIFT, LIFT_REQUEST):
            self._add_lift_message(message, t)
        elif b'"status"' in message.json:
            match message.body:
                case {"id": str(key) | int(key), "status": "requested"}:
                    self.subjects[message.subject].requests.setdefault(key, _Request(t))
                case {"id": str(key) | int(key), "status": str(status)} if message.subject in self.subjects:
                    request = self.subjects[message.subject].requests.get(key)
                    if request is not None and request.took is None:
                        self._update_request(request, status, message, t)

    def waiting_chart(self) -> Markup:
        waits = [wait for service in self.subjects.values() for wait in service.waits]
        return charts.histogram(waits, "waiting time (s)", "requests")

    def duration_chart(self) -> Markup:
        """With very many requests, the chart shows an even selection that includes the slowest."""
        series = {}
        for subject, service in self.subjects.items():
            done = [(each.took, each.made) for each in service.requests.values() if each.took is not None]
            done.sort(reverse=True)
            shown = done[:: 1 + len(done) // _MOST_DOTS]
            series[subject] = np.array([(made, took) for took, made in shown]).reshape(-1, 2)
        return charts.scatter(series, "requested at (s)", "time to complete (s)")

    def _add_lift_message(self, message: Message, t: float) -> None:
        lift = message.sender if message.subject == LIFT else message.to or ""
        waits = self._waits.setdefault(lift, LiftWaits(lift))
        asked_at = dict(waits.waiting)
        served = {wait.caller: wait.seconds for wait in waits.add(message) if wait.was_served}
        match message.body:
            case {"serving": list(serving), "waiting": list(waiting)} if message.subject == LIFT:
                self._update_calls(lift, {*map(str, serving)}, {*map(str, waiting)}, asked_at, served, t)

    def _update_calls(
        self,
        lift: str,
        serving: set[str],
        waiting: set[str],
        asked_at: dict[str, float],
        served: dict[str, float],
        t: float,
    ) -> None:
        """A call lasts while the lift lists its caller, who may call again. `served` has the waits that end now."""
        self.servers[lift].set_jobs({*serving}, t)
        calls = self._calls[lift]
        for caller in sorted((serving | waiting) - calls.keys()):
            requests = self.subjects[lift].requests
            calls[caller] = _Request(asked_at.get(caller, t))
            requests[len(requests)] = calls[caller]
        for caller, call in list(calls.items()):
            if caller in served and call.waited is None:
                call.waited = served[caller]
            elif caller not in serving | waiting:
                if call.waited is None:
                    call.status = "cancelled"
                else:
                    call.status = "completed"
                    call.took = t - call.made
                del calls[caller]

    def _update_request(self, request: _Request, status: str, message: Message, t: float) -> None:
        request.status = status
        job = id(request)
        if request.waited is None and status in ("assigned", "aboard", "completed"):
            request.waited = t - request.made
            request.server = {"assigned": message.to, "aboard": message.sender}.get(status)
        if status == "completed":
            request.took = t - request.made
        if request.server is not None:
            server = self.servers[request.server]
            server.set_jobs(server.jobs - {job} if status in _ENDINGS else server.jobs | {job}, t)
