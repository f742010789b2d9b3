"""Follows one agent's devices through a run, and finds what their stops and silences mean for the verdict.

It is free of I/O. `now` is seconds on the host's clock, and `t` is the run's time.
"""

import dataclasses
import math
from collections.abc import Iterator

from hil.core.findings import Excuse, Finding, Note, Problem
from hil.hardware.interference import Interference
from hil.hardware.rig import Rig

_MOST_HELD = 0.5  # the share of a run that operators may keep a device from moving


class Supervision:
    def __init__(self, rig: Rig) -> None:
        self.interferences: list[Interference] = []
        self.explained_at = -math.inf
        """When injected faults last accounted for all that was wrong with it."""
        self._rig = rig
        self._excuses: list[Excuse] = []
        self._fence_stops: list[Problem] = []
        self._stop: Problem | None = None
        """The gate's own, until it is armed again."""
        self._is_stop_explained = False
        self._was_armed = False
        self._held_since: float | None = 0.0
        """Since when operators have kept it from moving: by not arming it, or by disarming or pausing it."""
        self._held: list[tuple[float, float]] = []

    def update(self, now: float, t: float, is_frozen: bool) -> None:
        """Call it after all that can change the gate's state. `is_frozen`: a `freeze` fault is on its readings."""
        rig = self._rig
        has_own_trouble = any(each.has_own_trouble for each in self.interferences)
        reach = 0.0 if has_own_trouble else max(each.reach(now) for each in self.interferences)
        if reach > 0:
            self.explained_at = now
            self._excuse(t, t + reach)
        if rig.fault is None:
            self._stop = None
        elif self._stop is None:
            self._note_stop(now, t, is_frozen)
        self._is_stop_explained &= not has_own_trouble

        is_armed = all(device.gate.armed for device in rig.actuators)
        self._was_armed |= is_armed
        is_held = rig.is_paused or not (is_armed or rig.fault)
        if is_held and self._held_since is None:
            self._held_since = t
        elif not is_held and self._held_since is not None:
            self._held.append((self._held_since, t))
            self._held_since = None

    def findings(self, end: float) -> Iterator[Finding]:
        yield from self._excuses
        yield from self._fence_stops
        if self._stop is not None and self._stop.kind != "geofence":
            text = f"injected faults stopped '{self._rig.name}' at {self._stop.t:.2f} s, and it was not armed again"
            yield Note(self._stop.t, text) if self._is_stop_explained else self._stop
        if self._rig.actuators and end > 0:
            yield from self._findings_on_arming(end)

    def _excuse(self, start: float, end: float) -> None:
        if self._excuses and start <= self._excuses[-1].end:
            self._excuses[-1] = dataclasses.replace(self._excuses[-1], end=max(end, self._excuses[-1].end))
        else:
            self._excuses.append(Excuse(start, end, self._rig.name))

    def _note_stop(self, now: float, t: float, is_frozen: bool) -> None:
        """It is judged as it happens, so that a later fault excuses nothing."""
        rig = self._rig
        if any(device.gate.left_geofence for device in rig.actuators):
            text = f"{rig.name} was about to leave its geofence at {t:.2f} s, and had to be stopped"
            self._stop = Problem("geofence", t, text, rig.name)
            self._fence_stops.append(self._stop)
            return
        text = f"'{rig.name}' was stopped because {rig.fault}, and was not armed again"
        self._stop = Problem("device_stopped", t, text, rig.name)
        is_silent = any(device.problem(now) for device in rig.devices)
        self._is_stop_explained = is_silent or (rig.localizer.is_lost and is_frozen)

    def _findings_on_arming(self, end: float) -> Iterator[Finding]:
        name = self._rig.name
        spans = [*self._held, *([] if self._held_since is None else [(self._held_since, end)])]
        spans = [(since, until) for since, until in spans if until > since]
        seconds = sum(until - since for since, until in spans)
        held = f"operators kept '{name}' from moving for {seconds:.1f} s of {end:.1f}"
        if not self._was_armed:
            yield Problem("disarmed", 0.0, f"'{name}' was never armed, so it was not told to move: use --arm", name)
        elif self._held_since is not None:
            how = "paused" if self._rig.is_paused else "disarmed"
            text = f"an operator {how} '{name}' at {self._held_since:.2f} s, and it stood for the rest of the run"
            yield Problem("disarmed", self._held_since, text, name)
        elif seconds > _MOST_HELD * end:
            yield Problem("disarmed", spans[0][0], held, name)
        elif round(seconds, 1):
            yield Note(spans[0][0], held)
