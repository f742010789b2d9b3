"""Follows one agent's devices through a run, and finds what their stops and silences mean for the verdict.

It is free of I/O. `now` is seconds on the host's clock, and `t` is the run's time.
"""

import dataclasses
import math
from collections.abc import Iterator

from hil.core.findings import FAILING_KINDS, Excuse, Finding, Note, Problem
from hil.hardware.agent_devices import AgentDevices

_MOST_HELD = 0.5  # the share of a run that operators may keep a device from moving


class Supervision:
    def __init__(self, agent: AgentDevices) -> None:
        self.explained_at = -math.inf
        """When injected faults last accounted for all that was wrong with it."""
        self._agent = agent
        self._excuses: list[Excuse] = []
        self._failures: list[Problem] = []
        self._stop: Problem | None = None
        """The gate's own, until it is armed again."""
        self._is_stop_explained = False
        self._was_armed = False
        self._held_since: float | None = 0.0
        """Since when operators have kept it from moving: by not arming it, or by disarming or pausing it."""
        self._held: list[tuple[float, float]] = []

    def update(self, now: float, t: float) -> None:
        """Call it after all that can change the state of a gate."""
        agent = self._agent
        reach = max(device.excused_for(now) for device in agent.devices)
        has_own_trouble = any(device.has_own_trouble for device in agent.devices)
        if reach > 0 and not has_own_trouble:
            self.explained_at = now
            self._excuse(t, t + reach)
        if agent.fault is None:
            self._stop = None
        elif self._stop is None:
            self._note_stop(now, t)
        self._is_stop_explained &= not has_own_trouble

        is_armed = all(device.gate.armed for device in agent.actuators)
        self._was_armed |= is_armed
        is_held = agent.is_paused or not (is_armed or agent.fault)
        if is_held and self._held_since is None:
            self._held_since = t
        elif not is_held and self._held_since is not None:
            self._held.append((self._held_since, t))
            self._held_since = None

    def findings(self, end: float) -> Iterator[Finding]:
        yield from self._excuses
        yield from self._failures
        if self._stop is not None and self._stop.kind not in FAILING_KINDS:
            text = f"injected faults stopped '{self._agent.name}' at {self._stop.t:.2f} s, and it was not armed again"
            yield Note(self._stop.t, text) if self._is_stop_explained else self._stop
        if self._agent.actuators and end > 0:
            yield from self._findings_on_arming(end)

    def _excuse(self, start: float, end: float) -> None:
        if self._excuses and start <= self._excuses[-1].end:
            self._excuses[-1] = dataclasses.replace(self._excuses[-1], end=max(end, self._excuses[-1].end))
        else:
            self._excuses.append(Excuse(start, end, self._agent.name))

    def _note_stop(self, now: float, t: float) -> None:
        """It is judged as it happens, so that a later fault excuses nothing."""
        agent = self._agent
        kind = next(device.gate.fault_kind for device in agent.actuators if device.gate.fault)
        if kind in FAILING_KINDS:
            self._stop = Problem(kind, t, f"{agent.name} had to be stopped at {t:.2f} s: {agent.fault}", agent.name)
            self._failures.append(self._stop)
            return
        text = f"'{agent.name}' was stopped because {agent.fault}, and was not armed again"
        self._stop = Problem(kind, t, text, agent.name)
        self._is_stop_explained = any(device.problem(now) for device in agent.devices)

    def _findings_on_arming(self, end: float) -> Iterator[Finding]:
        name = self._agent.name
        spans = [*self._held, *([] if self._held_since is None else [(self._held_since, end)])]
        spans = [(since, until) for since, until in spans if until > since]
        seconds = sum(until - since for since, until in spans)
        held = f"operators kept '{name}' from moving for {seconds:.1f} s of {end:.1f}"
        if not self._was_armed:
            yield Problem("disarmed", 0.0, f"'{name}' was never armed, so it was not told to move: use --arm", name)
        elif self._held_since is not None:
            how = "paused" if self._agent.is_paused else "disarmed"
            text = f"an operator {how} '{name}' at {self._held_since:.2f} s, and it stood for the rest of the run"
            yield Problem("disarmed", self._held_since, text, name)
        elif seconds > _MOST_HELD * end:
            yield Problem("disarmed", spans[0][0], held, name)
        elif round(seconds, 1):
            yield Note(spans[0][0], held)
