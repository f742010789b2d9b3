"""Notices hosts, outside programs and brokers that never join or that fall silent."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from hil.center.host_table import HostTable
from hil.center.lost_devices import after_sudden_loss
from hil.center.outside_programs import OutsidePrograms
from hil.core.findings import Problem

_PREPARATION_TIMEOUT = 300.0  # seconds; enough for a small computer to compile every kernel


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    join: float = 60.0
    host: float = 3.0
    broker: float = 20.0


class Watchdog:
    def __init__(
        self,
        hosts: HostTable,
        outside: OutsidePrograms,
        timeouts: Timeouts,
        warn: Callable[[str], None],
        users_line: Callable[[str], str],
        explain_program_failure: Callable[[str], str] = str,
    ) -> None:
        """`users_line` gives the user's line at which a host is stuck."""
        self._hosts = hosts
        self._outside = outside
        self._timeouts = timeouts
        self._warn = warn
        self._users_line = users_line
        self._explain_program_failure = explain_program_failure
        self._outages: dict[str, float] = {}
        """By subnet, the seconds for which its broker has been unreachable."""
        self._given_up: set[str] = set()

    def losses(self, elapsed: float, reachable: Mapping[str, bool], t: float) -> Iterator[Problem]:
        """Let `elapsed` seconds pass, and yield what is now lost, dated `t`. `reachable` is by subnet."""
        timeouts = self._timeouts
        for subnet, is_reachable in reachable.items():
            self._note_outage(subnet, is_reachable, elapsed)
            if self._outages.get(subnet, 0.0) > timeouts.broker:
                text = f"the broker of subnet '{subnet}' has been unreachable for {timeouts.broker:g} s"
                yield Problem("lost", t, text)
        for host in self._hosts.present():
            if host.plan.subnet not in self._outages and not host.is_finished:
                host.silence += elapsed
            limit = timeouts.host if host.is_ready else Timeouts.join  # Compiling can keep it silent.
            if host.silence > limit + host.grace and host.name not in self._given_up:
                self._given_up.add(host.name)
                line = self._users_line(host.name)
                text = f"host '{host.name}' has been silent for {limit:g} s {host.unfinished_work()}{line}"
                yield Problem("lost", t, text + after_sudden_loss(host), host=host.name)
        if self._outages:
            self._outside.reset_silence()
        for name in self._outside.silent(timeouts.host):
            if name not in self._given_up:
                self._given_up.add(name)
                text = f"the outside program '{name}' has been silent for {timeouts.host:g} s"
                yield Problem("lost", t, self._explain_program_failure(text), name)

    def why_not_to_wait(self, waited: float, refusals: Iterable[str]) -> str | None:
        """After so many seconds of waiting for the start: the reason to give up, if there is one."""
        hosts = self._hosts
        limit = self._timeouts.join
        plans = [plan for name in hosts.awaited() if not (plan := hosts.plans[name]).optional]
        if missing := [plan.name for plan in plans if waited > (limit if plan.remote else Timeouts.join)]:
            remedy = f"Start it with `hil host {missing[0]} --broker URL`."
            refused = "".join(f" Refused: {refusal}" for refusal in sorted(refusals))
            names = ", ".join(f"'{name}'" for name in missing)
            return f"host {names} did not join within {limit:g} s. {remedy}{refused}"
        slow = [host.name for host in hosts.present() if not host.is_ready]
        if slow and waited > limit + _PREPARATION_TIMEOUT:
            stuck = f"A model of yours may be stuck{self._users_line(slow[0])}."
            return f"host '{slow[0]}' is still not ready after {waited:.0f} s. {stuck}"
        if waited > limit and (programs := self._outside.awaited()):
            return (
                self._explain_program_failure(f"the outside program '{programs[0]}' did not join within {limit:g} s")
                + "."
            )
        return None

    def _note_outage(self, subnet: str, is_reachable: bool, elapsed: float) -> None:
        if not is_reachable:
            if subnet not in self._outages:
                self._warn(f"lost the broker of subnet '{subnet}'")
            self._outages[subnet] = self._outages.get(subnet, 0.0) + elapsed
        elif (seconds := self._outages.pop(subnet, None)) is not None:
            self._warn(f"the broker of subnet '{subnet}' is back after a gap of {seconds:.1f} s")
            for host in self._hosts.present():
                host.silence, host.grace = 0.0, self._timeouts.host
