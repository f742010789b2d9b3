"""Admits the hosts of a run, reads their heartbeats, and reports each one that fails, leaves or is lost."""

import functools
import time
from collections.abc import Callable, Iterator

from hil.center.gateway import Gateway
from hil.center.host_table import Host, HostTable
from hil.center.lost_devices import after_last_message, after_sudden_loss
from hil.center.order_list import OrderList
from hil.center.run_log import RunLog
from hil.core.errors import DeviceAbsent, InputError
from hil.core.findings import Problem, ProblemKind
from hil.wire import topics
from hil.wire.host_protocol import AssignmentPart, HostHeartbeat

_MOST_REFUSALS = 100


class HostSupervisor:
    """It returns problems, and leaves it to the conductor to end the run. `known_until` gives the time to date them."""

    def __init__(
        self,
        hosts: HostTable,
        orders: OrderList,
        gateway: Gateway,
        log: RunLog,
        known_until: Callable[[], float],
        explain_program_failure: Callable[[str], str],
    ) -> None:
        self.refusals: set[str] = set()
        """Why processes were not admitted, which may explain why a host is missing."""
        self.failure: InputError | None = None
        """That of the first host that failed, as the error for a run that has not started."""
        self._hosts = hosts
        self._orders = orders
        self._gateway = gateway
        self._log = log
        self._known_until = known_until
        self._explain_program_failure = functools.cache(
            explain_program_failure
        )  # A failure is repeated, and must read the same.

    def on_heartbeat(self, name: str, heartbeat: HostHeartbeat) -> list[Problem]:
        host = self._hosts.get(name)
        if host is None or host.heartbeat.instance != heartbeat.instance:
            if heartbeat.phase != "joining" or (host := self._admit(name, heartbeat)) is None:
                return []
        elif heartbeat.serial <= host.heartbeat.serial:
            return []
        has_just_left = heartbeat.phase == "left" and host.heartbeat.phase != "left"
        if heartbeat.zone_streams != host.heartbeat.zone_streams:
            self._forward_zones(host, heartbeat)
        host.on_heartbeat(heartbeat, time.monotonic_ns())
        for part in host.assignment_to_send(time.monotonic()):
            self._gateway.publish(topics.to_host(name, "assignment"), part.encode())
        if heartbeat.phase == "failed" and self.failure is None:
            error_type = DeviceAbsent if heartbeat.failure_cause == "device_absent" else InputError
            self.failure = error_type(self._failure_text(heartbeat))
        if has_just_left and host.plan.optional:
            self._log.event("info", f"host '{name}' left")
            host.left_at = self._known_until()
        return list(self._problems(host, has_just_left))

    def on_exit(self, name: str, how: str, users_line: Callable[[str], str]) -> Problem | None:
        """A host's process has ended. That is a problem unless the host had finished, or had said why it failed."""
        host = self._hosts.get(name)
        if host is not None and (host.is_finished or host.heartbeat.phase == "failed"):
            return None
        when = "before it joined" if host is None else host.unfinished_work()
        devices = "" if host is None else after_sudden_loss(host)
        return Problem("lost", self._known_until(), f"host '{name}' {how} {when}{users_line(name)}{devices}", host=name)

    def request_lost_packets(self) -> None:
        for host in self._hosts.present():
            if (request := host.resend_request(time.monotonic())) is not None:
                self._gateway.publish(topics.to_host(host.name, "resend"), request.encode())

    def _admit(self, name: str, heartbeat: HostHeartbeat) -> Host | None:
        if (refusal := self._hosts.refusal(name, heartbeat)) is not None:
            answer = AssignmentPart(instance=heartbeat.instance, refusal=refusal)
            self._gateway.broadcast(topics.to_host(name, "assignment"), answer.encode())
            if refusal not in self.refusals and len(self.refusals) < _MOST_REFUSALS:
                self.refusals.add(refusal)
                self._log.event("warning", f"refused: {refusal}")
            return None
        host = self._hosts.admit(name, heartbeat, self._orders.for_new_host())
        self._forward_zones(host, heartbeat)
        if host.plan.remote:
            self._log.event("info", f"host '{name}' joined")
        return host

    def _forward_zones(self, host: Host, heartbeat: HostHeartbeat) -> None:
        streams = host.plan.assignment.zone_streams
        if heartbeat.zone_streams is not None:
            streams &= heartbeat.zone_streams
        self._gateway.set_filters(host.plan.subnet, host.name, topics.filters_for(streams))

    def _failure_text(self, heartbeat: HostHeartbeat) -> str:
        text = heartbeat.failure
        return self._explain_program_failure(text) if heartbeat.failure_cause == "program" else text

    def _problems(self, host: Host, has_just_left: bool) -> Iterator[Problem]:
        name, heartbeat = host.name, host.heartbeat
        if heartbeat.phase == "failed":
            kind: ProblemKind = "program" if heartbeat.failure_cause == "program" else "crash"
            text = self._failure_text(heartbeat)
            if devices := after_last_message(host):
                text = text.removesuffix(".") + devices
            yield Problem(kind, self._known_until(), text, host=name)
        elif has_just_left and not host.plan.optional:
            text = f"host '{name}' was stopped before the end of the run{after_last_message(host)}"
            yield Problem("lost", self._known_until(), text, host=name)
        if heartbeat.overflowed and host.receiver.has_gap:
            text = f"host '{name}' was cut off for too long to keep its messages"
            yield Problem("lost", self._known_until(), text, host=name)
