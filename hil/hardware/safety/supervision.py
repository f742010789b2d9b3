"""Watches one agent's devices during a run, and turns their stops and silences into findings for the verdict.

It is free of I/O. `now` is seconds on the host's clock, and `t` is the run's time.
"""

import dataclasses
import math
from collections.abc import Iterator

from hil.core.findings import FAILING_KINDS, Excuse, Finding, Note, Problem
from hil.hardware.agent_devices import AgentDevices

_MAX_HELD_SHARE = 0.5  # the share of a run for which operators may keep a device from moving


class Supervision:
    def __init__(self, agent: AgentDevices) -> None:
        self.explained_at = -math.inf
        """The last time at which injected faults explained all of the agent's hazards."""
        self._agent = agent
        self._excuses: list[Excuse] = []
        self._failures: list[Problem] = []
        self._stop: Problem | None = None
        """The finding for a gate that has disarmed itself. It is kept until the gate is armed again."""
        self._is_stop_explained = False
        """True if injected faults caused that stop."""
        self._lost_controller: Problem | None = None
        """Without its controller a body stands still, and would pass every check of its safety."""
        self._accident: Problem | None = None
        """A lift has left by itself with a robot in its doorway."""
        self._was_armed = False
        self._held_since: float | None = 0.0
        """Since when operators have kept the agent from moving: by not arming it, or by disarming or pausing it."""
        self._ended_holds: list[tuple[float, float]] = []

    def update(self, now: float, t: float) -> None:
        """Call this after everything that can change the state of a gate."""
        agent = self._agent
        excused_for = max(device.update_excuse(now) for device in agent.devices)
        has_unexplained_hazard = any(device.has_unexplained_hazard for device in agent.devices)
        if excused_for > 0 and not has_unexplained_hazard:
            self.explained_at = now
            self._add_excuse(t, t + excused_for)

        if agent.disarm_reason is None:
            self._stop = None
        elif self._stop is None:
            self._note_stop(now, t)
        if has_unexplained_hazard:
            self._is_stop_explained = False
        self._update_holds(t)
        self._watch_controllers(now, t)
        if self._accident is None and agent.lift is not None and agent.lift.caught:
            text = f"{agent.name} set off at {t:.2f} s, while {agent.lift.caught} was in its doorway"
            self._accident = Problem("obstacle", t, text, agent.name)
            self._failures.append(self._accident)

    def findings(self, end: float) -> Iterator[Finding]:
        yield from self._excuses
        yield from self._failures
        stop = self._stop
        if stop is None and self._lost_controller is not None:
            yield self._lost_controller
        if stop is not None and stop.kind not in FAILING_KINDS:
            if self._is_stop_explained:
                text = f"injected faults stopped '{self._agent.name}' at {stop.t:.2f} s, and it was not armed again"
                yield Note(stop.t, text)
            else:
                yield stop
        if self._agent.lift is not None and self._agent.lift.is_left_held:
            yield Note(end, f"'{self._agent.name}' was still held when the run ended. Release it for its other users.")
        if self._agent.actuators and end > 0:
            yield from self._findings_on_holds(end)

    def _add_excuse(self, start: float, end: float) -> None:
        """Excuses that overlap are merged."""
        if self._excuses and start <= self._excuses[-1].end:
            self._excuses[-1] = dataclasses.replace(self._excuses[-1], end=max(end, self._excuses[-1].end))
        else:
            self._excuses.append(Excuse(start, end, self._agent.name))

    def _note_stop(self, now: float, t: float) -> None:
        """A stop is judged when it happens, so that a later injected fault cannot excuse it."""
        agent = self._agent
        kind = next(device.gate.disarm_kind for device in agent.actuators if device.gate.disarm_reason)
        if kind in FAILING_KINDS:
            text = f"{agent.name} had to be stopped at {t:.2f} s: {agent.disarm_reason}"
            self._stop = Problem(kind, t, text, agent.name)
            self._failures.append(self._stop)
        else:
            text = f"'{agent.name}' was stopped because {agent.disarm_reason}, and was not armed again"
            self._stop = Problem(kind, t, text, agent.name)
            # `update` withdraws this if injected faults do not explain the hazard.
            self._is_stop_explained = any(device.hazard(now) for device in agent.devices)

    def _watch_controllers(self, now: float, t: float) -> None:
        name = self._agent.name
        controllers = (device for device in self._agent.devices if device.driver.role == "controller")
        lost = [device for device in controllers if device.has_unexplained_hazard]
        if not lost:
            self._lost_controller = None
        elif self._lost_controller is None and (hazard := lost[0].hazard(now)):
            text = f"the controller of '{name}' was lost at {t:.2f} s: {hazard}"
            self._lost_controller = Problem("lost", t, text, name)

    def _update_holds(self, t: float) -> None:
        agent = self._agent
        is_armed = all(device.gate.armed for device in agent.actuators)
        self._was_armed |= is_armed
        is_left_disarmed = not is_armed and not agent.disarm_reason
        is_held = agent.is_paused or is_left_disarmed
        if is_held and self._held_since is None:
            self._held_since = t
        elif not is_held and self._held_since is not None:
            self._ended_holds.append((self._held_since, t))
            self._held_since = None

    def _findings_on_holds(self, end: float) -> Iterator[Finding]:
        name = self._agent.name
        if not self._was_armed:
            yield Problem("disarmed", 0.0, f"'{name}' was never armed, so it was not told to move: use --arm", name)
            return
        if self._held_since is not None:
            how = "paused" if self._agent.is_paused else "disarmed"
            text = f"an operator {how} '{name}' at {self._held_since:.2f} s, and it stood for the rest of the run"
            yield Problem("disarmed", self._held_since, text, name)
            return
        holds = [(since, until) for since, until in self._ended_holds if until > since]
        seconds = sum(until - since for since, until in holds)
        text = f"operators kept '{name}' from moving for {seconds:.1f} s of {end:.1f}"
        if seconds > _MAX_HELD_SHARE * end:
            yield Problem("disarmed", holds[0][0], text, name)
        elif round(seconds, 1):
            yield Note(holds[0][0], text)
