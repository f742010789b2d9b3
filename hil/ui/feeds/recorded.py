"""The feed of a recording, with the controls of a player."""

import bisect
import threading
import time
from collections.abc import Iterator, Sequence

from hil.analysis.verdict import recorded_result
from hil.center.agent_details import LatestMessages, PoseStatistics
from hil.center.event_history import EventHistory
from hil.core.errors import InputError
from hil.core.messages import Frame, Message
from hil.core.time import SECOND, to_ns, to_seconds
from hil.record.reader import Packet, Recording
from hil.ui.feeds.feed import Feed, Snapshot, as_decisions, by_time
from hil.wire import topics
from hil.wire.operator_protocol import RECENT, CheckStatus, Event, HostStatus, Status
from hil.wire.topics import Log

_FAMILIES = ("move", "service", Log.DECISION)
_SURVEYED = ("service", Log.DECISION, Log.TIMING, Log.EVENT, Log.ORDER)
_MOST_BOOKMARKS = 200
_RUN_UP_NS = SECOND  # read before a time that is sought, so that rates and errors are known there


class RecordedFeed(Feed):
    """It starts at 0, paused."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.scenario = recording, recording.scenario
        self.speed, self.is_playing = 1.0, False
        self._end_ns = to_ns(recording.duration)
        self._history, self._log = EventHistory(self.scenario, length=None), list[Event]()
        self._spacing_ns = max(2 * SECOND, self._end_ns // _MOST_BOOKMARKS)
        self._bookmarks = [LatestMessages()]
        """What had been said before each multiple of the spacing."""
        result = recorded_result(recording)
        self._checks = result.checks if result else ()
        self.problems = result.problems if result else ("the recording is cut short",)
        """Why its checks prove nothing."""
        self._survey()
        self.failures = sorted({event.t for event in self._log if event.level == "error"})
        """The times of failed checks and of errors."""
        self._lock = threading.RLock()
        self._t_ns, self._clock = 0, time.monotonic()
        self._open_at(0)

    @property
    def t(self) -> float:
        return to_seconds(self._t_ns)

    def play(self) -> None:
        """From the end, it starts again."""
        with self._lock:
            self.seek(0 if self._t_ns == self._end_ns else self.t)
            self.is_playing = True

    def pause(self) -> None:
        self.is_playing = False

    def set_speed(self, speed: float) -> None:
        self.speed = speed

    def seek(self, t: float) -> None:
        """A time beyond either end is that end."""
        with self._lock:
            self._t_ns, self._clock = min(max(to_ns(t), 0), self._end_ns), time.monotonic()

    def step(self, direction: int = 1) -> None:
        """Pause at the next time at which any agent is due to step or, with -1, at the one before."""
        with self._lock:
            self.pause()
            periods_ns, ahead_ns = {entry.period_ns for entry in self.scenario.entries}, direction * self._t_ns
            self.seek(to_seconds(direction * min((ahead_ns // period + 1) * period for period in periods_ns)))

    def next_failure(self) -> float | None:
        """Pause at the next failure, or after the last at the first. None if there is none."""
        if not self.failures:
            return None
        self.pause()
        self.seek(next((t for t in self.failures if t > self.t), self.failures[0]))
        return self.t

    def look(self, focus: Sequence[str] = (), listed: Sequence[str] = ()) -> Snapshot:
        with self._lock:
            if self.is_playing:
                self.seek(self.t + (time.monotonic() - self._clock) * self.speed)
                self.is_playing = self._t_ns < self._end_ns
            lost = None
            try:
                self._read_up_to(self._t_ns)
            except InputError as error:
                self.is_playing, lost = False, str(error)
            t, logged = self.t, bisect.bisect_right(self._log, self.t, key=lambda event: event.t)
            return Snapshot(
                status=self._status(t),
                scene=self._scene_builder.scene(self._t_ns),
                events=by_time(self._log[max(logged - RECENT, 0) : logged], self._history.events(t)),
                trends=self._history.trends(t),
                figures=self._pose_statistics.figures(listed),
                messages=self._latest_messages.messages(focus),
                decisions=as_decisions(self._latest_messages.decisions(focus)),
                lost=lost,
            )

    def _survey(self) -> None:
        latest_messages = LatestMessages()
        for stream, _, item, _ in self.recording.packets(*_SURVEYED):
            assert isinstance(item, Message)
            while len(self._bookmarks) * self._spacing_ns <= min(item.stamp_ns, self._end_ns):
                self._bookmarks.append(latest_messages.copy())
            latest_messages.add(stream, item)
            self._history.add(stream, item)
            if stream == Log.EVENT:
                match item.body:
                    case {"level": "info" | "warning" | "error" as level, "text": str(text)}:
                        self._log.append(Event(t=min(item.t, self.recording.duration), level=level, text=text))
        self._bookmarks.append(latest_messages)
        for check in (check for check in self._checks if check.passed is False):
            t = min(self.recording.duration if check.t is None else check.t, self.recording.duration)
            self._log.append(Event(t=to_seconds(to_ns(t)), level="error", text=f"{check.name}: {check.detail}"))
        end = to_seconds(self._end_ns)
        self._log += [Event(t=end, level="error", text=f"invalid: {problem}") for problem in self.problems]
        self._log = by_time(self._log)

    def _open_at(self, t_ns: int) -> None:
        bookmark = max(t_ns - _RUN_UP_NS, 0) // self._spacing_ns
        self._read_ns = start_ns = bookmark * self._spacing_ns
        self._latest_messages = self._bookmarks[min(bookmark, len(self._bookmarks) - 1)].copy()
        self._scene_builder, self._pose_statistics = (
            self.recording.scene_builder(start_ns - 1),
            PoseStatistics(self.scenario),
        )
        self._packets: Iterator[Packet] = self.recording.packets(*_FAMILIES, start_ns=start_ns)
        self._ahead = next(self._packets, None)

    def _read_up_to(self, t_ns: int) -> None:
        if not self._read_ns <= t_ns <= self._read_ns + 3 * self._spacing_ns:
            self._open_at(t_ns)
        while self._ahead is not None and (item := self._ahead.item).stamp_ns <= t_ns:
            self._pose_statistics.add(item) if isinstance(item, Frame) else self._latest_messages.add(
                self._ahead.stream, item
            )
            if not topics.is_log(self._ahead.stream):
                self._scene_builder.add(item)
            self._ahead = next(self._packets, None)
        self._read_ns = t_ns

    def _status(self, t: float) -> Status:
        header, timings = self.recording.header, self._history.timings(t)
        return Status(
            run=header.run,
            scenario=self.scenario.name,
            clock=header.clock,
            state="running" if self.is_playing else "ended" if self._t_ns == self._end_ns else "paused",
            t=t,
            duration=self.recording.duration,
            speed=self.speed,
            hosts=tuple(HostStatus(name=name, subnet="", state="ready", timing=each) for name, each in timings.items()),
            devices=tuple(device for timing in timings.values() for device in timing.devices),
            checks=tuple(
                CheckStatus(
                    name=each.name,
                    passed=bool(each.passed),
                    waiting=each.passed is None,
                    detail=each.detail,
                    margin=each.margin,
                )
                for each in self._checks
            ),
            dropped={},
        )
