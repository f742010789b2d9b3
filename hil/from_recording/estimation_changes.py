"""The errors of the estimates that a rerun makes in another way: as they were recorded, and as they are now."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from hil.analysis.forecasts import Forecasts
from hil.analysis.report.downsample import Distribution
from hil.core.estimation.choice import estimator_in_use
from hil.core.estimation.perception import Perception
from hil.core.estimation.tracks import Tracks
from hil.core.faults import Fault
from hil.core.geometry.terrain import Terrain
from hil.core.messages import POSITION, Frame, Message
from hil.core.model import import_models, model_estimator
from hil.core.scenario import Entry, Estimator, Scenario
from hil.from_recording.clip_state import ClipState
from hil.record.checkpoints import decode_checkpoint
from hil.record.orders import recorded_orders
from hil.record.reader import Recording

_Pair = tuple[int, int]  # the numbers of the entry that estimates, and of the entry that is estimated


@dataclass(frozen=True)
class PositionErrors:
    """The errors of one estimator, in metres. They are None if no estimate could be scored."""

    estimator: Estimator
    count: int
    mean: float | None
    p95: float | None
    greatest: float | None


@dataclass(frozen=True)
class EstimationChange:
    by: str
    of: str
    """Two entries, or the same one twice."""
    is_own_pose: bool
    """Whether this is a real body's estimate of itself, and not that of one member by another."""
    before: PositionErrors
    after: PositionErrors


class EstimationChanges:
    def __init__(self, original: Recording, scenario: Scenario) -> None:
        self._original = original
        self._pairs = _changed_pairs(original.scenario, scenario)
        self._first_tracks = _tracks_before_clip(original) if self._pairs else {}
        self._after = self._errors_in(scenario) if self._pairs else None

    def add(self, item: Frame | Message) -> None:
        """Give it the rerun's items, in the order of time."""
        if self._after is not None and isinstance(item, Frame):
            self._after.add(item)

    def finish(self) -> tuple[EstimationChange, ...]:
        if self._after is None:
            return ()
        before = self._errors_in(self._original.scenario)
        for item in self._original.items("move"):
            assert isinstance(item, Frame)
            before.add(item)
        entries = self._original.scenario.entries
        return tuple(
            EstimationChange(entries[by].id, entries[of].id, by == of and entries[by].real, then, now)
            for (by, of), then, now in zip(self._pairs, before.finish(), self._after.finish(), strict=True)
        )

    def _errors_in(self, scenario: Scenario) -> "_RunErrors":
        ordered = filter(None, (order.fault for order in recorded_orders(self._original)))
        faults = [*scenario.faults, *ordered]
        return _RunErrors(scenario, self._pairs, faults, self._original.header.start_ns, self._first_tracks)


class _RunErrors:
    """The errors of one run. The estimates are made again from its frames, with its latencies and faults."""

    def __init__(
        self, scenario: Scenario, pairs: Iterable[_Pair], faults: list[Fault], start_ns: int, tracks: dict[int, Tracks]
    ) -> None:
        """`tracks` are what entries already knew at `start_ns`, by their numbers."""
        self._scenario = scenario
        self._start_ns = start_ns
        self._forecasts = Forecasts(self._offer, self._score)
        self._errors = {pair: Distribution() for pair in pairs}
        self._receivers = defaultdict[int, list[tuple[int, Estimator, Perception]]](list)
        """By the entry that is estimated."""
        terrain = Terrain(scenario.world)
        perceptions: dict[tuple[int, bool], Perception] = {}  # `Forecasts` gives real bodies later than the others.
        for by, of in self._errors:
            receiver, sender = scenario.entries[by], scenario.entries[of]
            if (by, sender.real) not in perceptions:
                perceptions[by, sender.real] = Perception(scenario, receiver, terrain, faults)
                if by in tracks:
                    perceptions[by, sender.real].known.tracks = copy.deepcopy(tracks[by])
            self._receivers[of].append((by, _estimator_of((by, of), scenario), perceptions[by, sender.real]))

    def add(self, frame: Frame) -> None:
        if frame.entry in self._receivers:
            self._forecasts.add(frame)

    def finish(self) -> Iterator[PositionErrors]:
        """One for each pair."""
        self._forecasts.finish()
        for pair, errors in self._errors.items():
            greatest = errors.greatest if errors.count else None
            estimator = _estimator_of(pair, self._scenario)
            yield PositionErrors(estimator, errors.count, errors.mean, errors.quantile(0.95), greatest)

    def _offer(self, frame: Frame) -> None:
        for _, _, perception in self._receivers[frame.entry]:
            perception.offer(frame)

    def _score(self, frame: Frame) -> None:
        for by, estimator, perception in self._receivers[frame.entry]:
            perception.advance(frame.stamp_ns)
            if frame.stamp_ns >= self._start_ns:
                known, motion, _ = perception.tracks.estimate(frame.stamp_ns, estimator, frame.agents, is_chosen=True)
                positions = frame.motion[frame.agents.searchsorted(known), POSITION]
                self._errors[by, frame.entry].add(np.linalg.norm(motion[:, POSITION] - positions, axis=1))


def _tracks_before_clip(recording: Recording) -> dict[int, Tracks]:
    """Each entry's saved tracks. A clip that begins in a silence lacks the frames that the estimates need."""
    if recording.header.clip is None:
        return {}
    import_models(recording.scenario)
    populations = (each for host in ClipState.of(recording).hosts for each in decode_checkpoint(host.checkpoint))
    return {recording.scenario.entry_of(each.agents[0]).number: each.knowledge.tracks for each in populations}


def _changed_pairs(old: Scenario, new: Scenario) -> list[_Pair]:
    """Real bodies' estimates of themselves come first."""
    if [entry.names for entry in old.entries] != [entry.names for entry in new.entries]:
        return []  # Another scenario file has put the agents into other entries.
    versions = list(zip(old.entries, new.entries, strict=True))
    receivers = {now.number for then, now in versions if then.estimator != now.estimator}
    devices = {now.number for then, now in versions if then.device_estimator != now.device_estimator}
    replanned = {number for number, sends in enumerate(new.sends_plans) if sends != old.sends_plans[number]}
    pairs = [(number, number) for number in sorted(receivers | devices) if new.entries[number].is_real_body]
    for receiver in new.entries:
        senders = range(len(new.entries)) if receiver.number in receivers else sorted(devices | replanned)
        for number in senders:
            if not _is_neighbour(new.entries[number], receiver):
                continue
            pair = (receiver.number, number)
            before, after = _estimator_of(pair, old), _estimator_of(pair, new)
            if receiver.number in receivers or before != after or (after == "stated" and number in replanned):
                pairs.append(pair)
    return pairs


def _is_neighbour(sender: Entry, receiver: Entry) -> bool:
    is_itself = sender is receiver and (receiver.real or len(receiver.names) == 1)
    return sender.moves and sender.kind in receiver.perceives and not is_itself


def _estimator_of(pair: _Pair, scenario: Scenario) -> Estimator:
    receiver, sender = (scenario.entries[number] for number in pair)
    if receiver is sender and receiver.real:
        return receiver.own_pose_estimator
    return estimator_in_use(receiver, sender, model_estimator(receiver))
