"""What an agent's sensors last reported, beside where another body really was."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from hil.analysis.account.facts import Fact
from hil.analysis.account.time_slice import Pose, TimeSlice
from hil.core.beams import Points, points_of
from hil.core.scenario import Entry
from hil.core.time import to_seconds
from hil.models.sensors import SENSORS
from hil.models.sensors.mounts import mounts_of
from hil.record.scans import measured_at_ns

_ON_THE_BODY = 0.15  # metres beyond its radius within which a return counts as a body's
_SILENCE = 1.0  # seconds


def sensor_facts_of(agent: str, other: str | None, time_slice: TimeSlice) -> Iterator[Fact]:
    scenario = time_slice.scenario
    entry = scenario.entry_of_name(agent)
    is_relied_on = _steers_by_sensors(entry)
    for sensor in dict.fromkeys([*_published(entry), *entry.real_sensors]):
        message = time_slice.last_message(agent, sensor)
        if message is None:
            if sensor not in entry.real_sensors:  # A device may lack a sensor that its driver can read.
                yield Fact(agent, f"had no recent reading of '{sensor}'", is_relied_on)
            continue
        t = to_seconds(measured_at_ns(message))
        here, there = time_slice.truth(agent, t), other and time_slice.truth(other, t)
        reading = f"'{sensor}', {time_slice.t - t:.2f} s old"
        is_old = time_slice.t - t > _SILENCE
        if here is None or (found := _detected_points(message.body, here)) is None:
            continue
        if not (other and there):
            nearest = f"its nearest return {np.abs(found).min():.2f} m away" if len(found) else "no return"
            yield Fact(agent, f"had {nearest} in {reading}", is_relied_on and is_old)
            continue
        offset = here.to_body(there.position)
        radius = float(scenario.radii[scenario.numbers[other]])
        on_it = found[np.abs(found - offset) < radius + _ON_THE_BODY]
        truth = f"{other} was then {abs(offset):.2f} m away"
        if len(on_it):
            text = f"had {other} at {np.abs(on_it).min():.2f} m in {reading}; the centre of {truth}"
            yield Fact(agent, text, is_relied_on and is_old)
        else:
            yield Fact(agent, f"had nothing of {other} in {reading}; {truth}", is_relied_on)


def _published(entry: Entry) -> list[str]:
    """The sensors that have a field of view, and whose readings are recorded."""
    unpublished = {part.settings.get("id") for part in entry.sensors if part.settings.get("publish") is False}
    return [sensor for sensor in mounts_of(entry) if sensor not in unpublished]


def _steers_by_sensors(entry: Entry) -> bool:
    """The built-in robot goes by the others' messages, unless it is told otherwise."""
    is_built_in_driver = all(part.model in SENSORS.values() for part in entry.parts[:-1]) and not entry.real
    return bool(entry.body.settings.get("plans_from")) or not is_built_in_driver


def _detected_points(reading: Any, pose: Pose) -> Points | None:
    """The reading's points in the body's frame. None for a type of reading that has no points."""
    with contextlib.suppress(ValueError, TypeError, KeyError):  # A mind's own message may use the same subject.
        if isinstance(reading, dict) and "objects" in reading:
            return np.array([pose.to_body(complex(each["x"], each["y"])) for each in reading["objects"]], complex)
        return points_of(reading)
    return None
