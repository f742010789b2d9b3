"""Translates what the device hosts of a recording of format 1 did into the calls of today."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from hil.core.faults import OF_LINKS
from hil.core.messages import HEADING, Frame, Source
from hil.core.scenario import Scenario
from hil.hardware.readings import parse_command
from hil.record.reader import Recording


def without_link_faults(scenario: Scenario) -> Scenario:
    """Its raw records hold what those faults left of the input, so they must not strike again."""
    return dataclasses.replace(scenario, faults=tuple(each for each in scenario.faults if each.type not in OF_LINKS))


def translate(entries: list[list[Any]], t_ns: int, attached: set[str]) -> Iterator[list[Any]]:
    """`t_ns` is the stamp of the journal's record. `attached` gathers the agents from one record to the next."""
    for entry in entries:
        match entry:
            case ["attach", agent, _]:  # There was one for each device.
                if agent not in attached:
                    attached.add(agent)
                    yield ["attach", agent]
            case ["inject", {"type": kind}] if kind in OF_LINKS:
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


class RecordedVelocities:
    """Release 0.1.0 took a velocity from the last two poses. The recorded minds acted on that, so a rerun must too."""

    def __init__(self, recording: Recording) -> None:
        frames = (item for item in recording.items("move") if isinstance(item, Frame))
        self._motions = {_key(frame): frame.motion for frame in frames if frame.source == Source.MEASURED}

    def restore(self, frame: Frame) -> Frame:
        """A frame that is decoded to other poses than then stays as it is."""
        return dataclasses.replace(frame, motion=self._motions.get(_key(frame), frame.motion))


def _key(frame: Frame) -> tuple[int, int, bytes]:
    return frame.entry, frame.stamp_ns, frame.motion[:, : HEADING + 1].round(9).tobytes()
