"""What a rerun must do differently for the devices in a recording of format 1, which release 0.1.0 wrote."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from hil.core.arrays import Floats
from hil.core.door_requests import DOOR_OUTCOME
from hil.core.faults import LINK_FAULTS
from hil.core.messages import DOOR, HEADING, Frame, Message, Source
from hil.core.scenario import Scenario
from hil.hardware.readings import parse_command
from hil.record.reader import Recording

_POSE_DECIMALS = 9  # to which a decoded pose must equal the recorded pose


class FormatAdapter:
    """The adapter for one host of a recording in the present format. It changes nothing."""

    replayed_streams: tuple[str, ...] = ()
    """The streams on which the host's recorded messages are used, in place of newly decoded messages."""

    def scenario(self, scenario: Scenario) -> Scenario:
        """The scenario to give to the host's devices."""
        return scenario

    def journal_entries(self, record: Message) -> list[list[Any]]:
        """The entries in one record of the journal. Call this for each record, in order."""
        entries: list[list[Any]] = record.body
        return entries

    def output(self, item: Frame | Message) -> Frame | Message | None:
        """What the minds get in place of a newly decoded item. None drops the item."""
        return item


class _Format1Adapter(FormatAdapter):
    """Release 0.1.0 believed the position of a moving door, and computed a velocity from the last two poses.

    The recorded minds acted on those values, so a rerun must use the recorded door messages and velocities.
    """

    replayed_streams = (f"service/{DOOR}",)

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._attached: set[str] = set()

    def scenario(self, scenario: Scenario) -> Scenario:
        """The raw records already show the effects of faults on links, so these must not be applied again."""
        faults = tuple(fault for fault in scenario.faults if fault.type not in LINK_FAULTS)
        return dataclasses.replace(scenario, faults=faults)

    def journal_entries(self, record: Message) -> list[list[Any]]:
        return list(_translate(record.body, record.stamp_ns, self._attached))

    def output(self, item: Frame | Message) -> Frame | Message | None:
        if isinstance(item, Message):
            return None if item.subject in (DOOR, DOOR_OUTCOME) else item
        # A frame whose poses differ from the recorded poses keeps its new velocities.
        return dataclasses.replace(item, motion=self._recorded_motions.get(_key(item), item.motion))

    @functools.cached_property
    def _recorded_motions(self) -> dict[tuple[int, int, bytes], Floats]:
        frames = (item for item in self._recording.items("move") if isinstance(item, Frame))
        return {_key(frame): frame.motion for frame in frames if frame.source == Source.MEASURED}


def adapter_for(recording: Recording) -> FormatAdapter:
    """Each host needs its own adapter."""
    return _Format1Adapter(recording) if recording.header.format == 1 else FormatAdapter()


def _translate(entries: list[list[Any]], t_ns: int, attached: set[str]) -> Iterator[list[Any]]:
    """`t_ns` is the stamp of the journal's record. `attached` collects the agents from one record to the next."""
    for entry in entries:
        match entry:
            case ["attach", agent, _]:  # Format 1 has one such entry for each device.
                if agent not in attached:
                    attached.add(agent)
                    yield ["attach", agent]
            case ["inject", {"type": kind}] if kind in LINK_FAULTS:
                pass
            case ["handle", *arguments]:
                yield ["receive", *arguments]
            case ["report", now, report_ns]:
                yield ["tick", now, report_ns, True]
            case ["offer", agent, str(command), issued_at]:
                yield ["offer", agent, parse_command(command.encode()), issued_at]
            case ["obey", *arguments]:
                yield ["obey", *arguments, t_ns]
            case ["act", agent, now, hazard, is_paused]:
                yield ["decide", agent, now, t_ns, hazard, is_paused]
            case _:
                yield entry


def _key(frame: Frame) -> tuple[int, int, bytes]:
    return frame.entry, frame.stamp_ns, frame.motion[:, : HEADING + 1].round(_POSE_DECIMALS).tobytes()
