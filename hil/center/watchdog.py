"""Notices who never comes, and who has gone silent."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hil.center.outside import OutsidePrograms
from hil.center.roster import Roster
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
        self, roster: Roster, outside: OutsidePrograms, timeouts: Timeouts, warn: Callable[[str], None]
    ) -> None:
        self.refusals: set[str] = set()
        """Of hosts that tried to join, which may be why one is missing."""
        self._roster, self._outside, self._timeouts, self._warn = roster, outside, timeouts, warn
        self._outages: dict[str, float] = {}
        self._given_up: set[str] = set()
        self.locators: dict[str, Callable[[], str]] = {}
        """For each local host, what gives the user's line at which it stands."""

    def losses(self, elapsed: float, reachable: Mapping[str, bool], t: float) -> Iterator[Problem]:
        """Let time pass, and say what must now be given up. `reachable` is by subnet, and all is known until `t`."""
        timeouts = self._timeouts
        for subnet, is_reachable in reachable.items():
            self._note_outage(subnet, is_reachable, elapsed)
            if self._outages.get(subnet, 0.0) > timeouts.broker:
                text = f"the broker of subnet '{subnet}' has been unreachable for {timeouts.broker:g} s"
                yield Problem("lost", t, text)
        for host in self._roster.present():
            if host.plan.subnet not in self._outages and not host.is_finished:
                host.silence += elapsed
            limit = timeouts.host if host.is_ready else Timeouts.join  # Compiling can keep it silent.
            if host.silence > limit + host.grace and host.name not in self._given_up:
                self._given_up.add(host.name)
                text = f"host '{host.name}' has been silent for {limit:g} s {host.owed()}{self.line_in(host.name)}"
                yield Problem("lost", t, text, host=host.name)
        if self._outages:
            self._outside.excuse()
        for name in self._outside.silent(timeouts.host):
            yield Problem("lost", t, f"the outside program '{name}' has been silent for {timeouts.host:g} s", name)

    def line_in(self, host: str) -> str:
        return self.locators[host]() if host in self.locators else ""

    def absentee(self, waited: float) -> str | None:
        """Why a run that has waited so long for its start should wait no longer."""
        roster, limit = self._roster, self._timeouts.join
        plans = [plan for name in roster.awaited() if not (plan := roster.plans[name]).optional]
        if missing := [plan.name for plan in plans if waited > (limit if plan.remote else Timeouts.join)]:
            remedy = f"Start it with `hil host {missing[0]} --broker URL`."
            refusals = "".join(f" Refused: {refusal}" for refusal in sorted(self.refusals))
            names = ", ".join(f"'{name}'" for name in missing)
            return f"host {names} did not join within {limit:g} s. {remedy}{refusals}"
        slow = [host.name for host in roster.present() if not host.is_ready]
        if slow and waited > limit + _PREPARATION_TIMEOUT:
            stuck = f"A model of yours may be stuck{self.line_in(slow[0])}."
            return f"host '{slow[0]}' is still not ready after {waited:.0f} s. {stuck}"
        if waited > limit and (programs := self._outside.awaited()):
            return f"the outside program '{programs[0]}' did not join within {limit:g} s."
        return None

    def _note_outage(self, subnet: str, is_reachable: bool, elapsed: float) -> None:
        if not is_reachable:
            if subnet not in self._outages:
                self._warn(f"lost the broker of subnet '{subnet}'")
            self._outages[subnet] = self._outages.get(subnet, 0.0) + elapsed
        elif (seconds := self._outages.pop(subnet, None)) is not None:
            self._warn(f"the broker of subnet '{subnet}' is back after a gap of {seconds:.1f} s")
            for host in self._roster.present():
                host.silence, host.grace = 0.0, self._timeouts.host
