"""The feed of a recording, with the controls of a player."""

import bisect
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Literal

from hil.analysis.account.account import Account, accounts_of
from hil.analysis.account.incident import Incident
from hil.analysis.account.repeat_command import command_to_repeat
from hil.analysis.verdict import recorded_result
from hil.center.agent_details import LatestMessages, PoseStatistics
from hil.center.event_history import EventHistory
from hil.core.errors import InputError
from hil.core.held_agents import held_agents
from hil.core.messages import Frame, Message
from hil.core.time import SECOND, to_ns, to_seconds
from hil.record.orders import recorded_orders
from hil.record.reader import Packet, Recording
from hil.ui.feeds.feed import Feed, Snapshot, as_decisions, by_time
from hil.wire import topics
from hil.wire.operator_protocol import RECENT, CheckStatus, Event, HostStatus, Status
from hil.wire.topics import Log

_PLAYED_STREAMS = ("move", "service", Log.DECISION)
_INDEXED_STREAMS = ("service", Log.DECISION, Log.TIMING, Log.EVENT, Log.ORDER)
_MOST_BOOKMARKS = 200
_LEAD_IN_NS = SECOND  # A seek starts reading this much earlier, so that rates and errors are known at its target.
_MOST_SPACINGS_READ = 3  # For a longer jump forward, reading starts again at a bookmark.


class RecordedFeed(Feed):
    """The feed starts at the beginning, paused."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.scenario = recording.scenario
        self.speed = 1.0
        self.is_playing = False
        self._start_ns = to_ns(recording.start)
        self._end_ns = to_ns(recording.duration)
        self._history = EventHistory(self.scenario, length=None)
        self._log: list[Event] = []
        self._orders = recorded_orders(recording)
        self._spacing_ns = max(2 * SECOND, self._end_ns // _MOST_BOOKMARKS)
        self._bookmarks = [LatestMessages()]
        """For each multiple of `_spacing_ns`, the latest messages before that time."""
        result = recorded_result(recording)
        self._checks = result.checks if result else ()
        self.problems = result.problems if result else ("the recording is cut short",)
        """The reasons why the run is invalid, so that its checks prove nothing."""
        self.verdict = result.verdict if result else None
        self.accounts = accounts_of(recording, result) if result else [_cut_short(recording)]
        """The accounts of the run's problems and its failed checks."""
        self.account: Account | None = None
        """The account that `next_failure` last went to."""
        self._build_index()
        self._lock = threading.RLock()
        self._t_ns = self._start_ns
        self._moved_at = time.monotonic()
        self._open_at(self._start_ns)

    @property
    def t(self) -> float:
        return to_seconds(self._t_ns)

    def play(self) -> None:
        """At the end of the recording, this starts again."""
        with self._lock:
            self.seek(0 if self._t_ns == self._end_ns else self.t)
            self.is_playing = True

    def pause(self) -> None:
        self.is_playing = False

    def set_speed(self, speed: float) -> None:
        self.speed = speed

    def seek(self, t: float) -> None:
        """The time is clamped to the recording."""
        with self._lock:
            self._t_ns = min(max(to_ns(t), self._start_ns), self._end_ns)
            self._moved_at = time.monotonic()

    def step(self, direction: int = 1) -> None:
        """Pause at the next tick of any agent. With a direction of -1, pause at the previous tick."""
        with self._lock:
            self.pause()
            periods_ns = {entry.period_ns for entry in self.scenario.entries}
            signed_ns = direction * self._t_ns  # With the sign reversed, the previous tick is the next one.
            next_tick_ns = min((signed_ns // period + 1) * period for period in periods_ns)
            self.seek(to_seconds(direction * next_tick_ns))

    def next_failure(self) -> Account | None:
        """Pause where the next failure began, wrapping round to the first. None if nothing failed.

        Failures that began at one time come one after the other.
        """
        if not self.accounts:
            return None
        with self._lock:
            is_there = self.account is not None and to_ns(self.account.incident.began) == self._t_ns
            if self.account is None:
                self.account = self.accounts[0]
            elif is_there:
                self.account = self.accounts[(self.accounts.index(self.account) + 1) % len(self.accounts)]
            else:
                later = (each for each in self.accounts if each.incident.began > self.t)
                self.account = min(later, key=lambda each: each.incident.began, default=self.accounts[0])
            self.pause()
            self.seek(self.account.incident.began)
        return self.account

    def snapshot(self, focus: Sequence[str] = (), listed: Sequence[str] = ()) -> Snapshot:
        with self._lock:
            if self.is_playing:
                self.seek(self.t + (time.monotonic() - self._moved_at) * self.speed)
                self.is_playing = self._t_ns < self._end_ns
            lost = None
            try:
                self._read_up_to(self._t_ns)
            except InputError as error:
                self.is_playing = False
                lost = str(error)
            t = self.t
            logged = bisect.bisect_right(self._log, self.t, key=lambda event: event.t)
            return Snapshot(
                status=self._status(t),
                scene=self._scene_builder.scene(self._t_ns),
                events=by_time(self._log[max(logged - RECENT, 0) : logged], self._history.events(t)),
                trends=self._history.trends(t),
                figures=self._pose_statistics.figures(listed),
                messages=self._latest_messages.messages(focus),
                decisions=as_decisions(self._latest_messages.decisions(focus)),
                is_fake=self.recording.header.fake,
                lost=lost,
            )

    def _build_index(self) -> None:
        """Read the whole recording once, to fill the bookmarks, the history and the log."""
        latest_messages = LatestMessages()
        for stream, _, item, _ in self.recording.packets(*_INDEXED_STREAMS):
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
        for incident in (account.incident for account in self.accounts):
            self._log.append(Event(t=to_seconds(to_ns(incident.began)), level="error", text=incident.headline))
        self._log = by_time(self._log)

    def _open_at(self, t_ns: int) -> None:
        bookmark = max(t_ns - _LEAD_IN_NS, 0) // self._spacing_ns
        self._read_ns = start_ns = bookmark * self._spacing_ns
        self._latest_messages = self._bookmarks[min(bookmark, len(self._bookmarks) - 1)].copy()
        self._scene_builder = self.recording.scene_builder(start_ns - 1)
        self._pose_statistics = PoseStatistics(self.scenario)
        self._packets: Iterator[Packet] = self.recording.packets(*_PLAYED_STREAMS, start_ns=start_ns)
        self._next_packet = next(self._packets, None)

    def _read_up_to(self, t_ns: int) -> None:
        if not self._read_ns <= t_ns <= self._read_ns + _MOST_SPACINGS_READ * self._spacing_ns:
            self._open_at(t_ns)
        while self._next_packet is not None and self._next_packet.item.stamp_ns <= t_ns:
            item = self._next_packet.item
            if isinstance(item, Frame):
                self._pose_statistics.add(item)
            else:
                self._latest_messages.add(self._next_packet.stream, item)
            if not topics.is_log(self._next_packet.stream):
                self._scene_builder.add(item)
            self._next_packet = next(self._packets, None)
        self._read_ns = t_ns

    def _state(self) -> Literal["running", "ended", "paused"]:
        if self.is_playing:
            return "running"
        return "ended" if self._t_ns == self._end_ns else "paused"

    def _status(self, t: float) -> Status:
        header = self.recording.header
        timings = self._history.timings(t)
        held = held_agents((order for order in self._orders if order.at_ns <= to_ns(t)), self.scenario)
        return Status(
            run=header.run,
            scenario=self.scenario.name,
            clock=header.clock,
            state=self._state(),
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
            paused=held.paused,
            stopped=held.stopped,
        )


def _cut_short(recording: Recording) -> Account:
    end = recording.duration
    incident = Incident(
        "recording", "the recording is cut short", f"It ends at {end:.2f} s", end, end, (), is_problem=True
    )
    return Account(incident, command_to_repeat(recording), ())
