"""Keeps the schedule: how far the hosts may go, and when. Free of I/O; wall times are the center's monotonic clock.

Time that has been granted is never taken back. So a pause, a stop or an order takes effect at the first time that no
host can have reached, and that time is the same for all.
"""

from hil.core.time import MILLISECOND, NEVER, SECOND, next_multiple
from hil.wire.host_protocol import Anchor, Schedule

WINDOW_NS = SECOND  # In lockstep the hosts may be this far ahead of what the center has judged and recorded.
_STRIDE_NS = WINDOW_NS // 4
_LEAD_NS = 100 * MILLISECOND  # In a paced run a change is announced this much wall time ahead.


class Scheduler:
    """`speed` is None for lockstep."""

    def __init__(self, duration_ns: int, speed: float | None, start_ns: int = 0, paused: bool = False) -> None:
        """A run that starts paused takes the steps at `start_ns` first."""
        self.schedule = Schedule(until_ns=start_ns - 1, end_ns=duration_ns)
        self.speed = speed
        self.start_ns = start_ns
        self.paused = False
        self._pause_ns = start_ns if paused else NEVER

    @property
    def is_lockstep(self) -> bool:
        return self.speed is None

    @property
    def is_advancing(self) -> bool:
        """True while the run is on its way to a time at which it will pause."""
        return self._pause_ns != NEVER and not self.paused

    @property
    def is_held(self) -> bool:
        """True if the run is paused, or will pause before its end."""
        return self.paused or self.is_advancing

    def start(self, wall_ns: int) -> None:
        if self.speed is not None:
            anchor = Anchor(wall_ns=wall_ns + 2 * _LEAD_NS, sim_ns=self.start_ns, speed=self.speed)
            self._update(anchors=(anchor,), until_ns=self._farthest_ns())

    def grant(self, complete_ns: int) -> None:
        """All before `complete_ns` has been processed. Pause if that was awaited; else let lockstep hosts go on."""
        if self._pause_ns <= complete_ns and self.schedule.until_ns == self._pause_ns:
            self.paused = True
        if self.is_lockstep and not self.paused:
            until_ns = min(complete_ns + WINDOW_NS, self._farthest_ns())
            gain_ns = until_ns - self.schedule.until_ns
            # Time is granted in strides, because each grant costs every host a wake-up and a heartbeat.
            if gain_ns >= _STRIDE_NS or (gain_ns > 0 and until_ns == self._farthest_ns()):
                self._update(until_ns=until_ns)

    def waits_for(self, progress_ns: int, complete_ns: int) -> bool:
        """True if this progress of a host may allow more time to be granted, or the run to pause."""
        return progress_ns - complete_ns >= _STRIDE_NS or progress_ns > self.schedule.until_ns

    def limit_ns(self, wall_ns: int) -> int:
        """The latest step that a host can have taken by the time it hears of a change."""
        if self.speed is None:
            return self.schedule.until_ns
        return max(self.schedule.sim_at(wall_ns + _LEAD_NS), self.start_ns)

    def pause(self, wall_ns: int) -> None:
        self._update(until_ns=self.limit_ns(wall_ns))
        self.paused = True

    def resume(self, wall_ns: int, pause_ns: int = NEVER) -> None:
        """Go on, and pause again after the steps at `pause_ns`."""
        was_held = self.is_held
        self.paused = False
        self._pause_ns = pause_ns
        if was_held and self.speed is not None:
            self._anchor(wall_ns)
            self._update(until_ns=self._farthest_ns())

    def step(self, wall_ns: int, periods_ns: list[int]) -> None:
        """While paused, go on to the next time at which anyone steps."""
        until_ns = min(next_multiple(self.schedule.until_ns + 1, period_ns) for period_ns in periods_ns)
        if self.speed is not None:
            self._anchor(wall_ns)
        self._update(until_ns=min(until_ns, self.schedule.end_ns))

    def set_speed(self, wall_ns: int, speed: float) -> None:
        self.speed = speed
        self._anchor(wall_ns)

    def end_at(self, end_ns: int) -> None:
        end_ns = max(min(end_ns, self.schedule.end_ns), 0)
        self._update(end_ns=end_ns, until_ns=min(self.schedule.until_ns, end_ns))

    def end_soon_after(self, t_ns: int) -> None:
        """End one window later. No lockstep host can have passed that time, so the end is the same on any number."""
        self.end_at(max(t_ns + WINDOW_NS, self.start_ns))

    def _farthest_ns(self) -> int:
        return min(self._pause_ns, self.schedule.end_ns)

    def _anchor(self, wall_ns: int) -> None:
        """Run at the present speed, from the time that the clock will show once the hosts have heard of it."""
        assert self.speed is not None
        old = self.schedule.anchors
        if old[-1].wall_ns > wall_ns:  # One is announced but not yet in force: change only its speed.
            self._update(anchors=(*old[:-1], old[-1].model_copy(update={"speed": self.speed})))
        else:
            anchor = Anchor(wall_ns=wall_ns + _LEAD_NS, sim_ns=self.limit_ns(wall_ns), speed=self.speed)
            self._update(anchors=(old[-1], anchor))

    def _update(self, **changes: object) -> None:
        self.schedule = self.schedule.model_copy(update=changes)
