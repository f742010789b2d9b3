"""A radio, with named channels.

The sender spends its byte budget, draws the range, the chance of delivery and the latency of a transmission, and sends
it on the subject `airwaves`. Each receiver decides by itself what it receives, so no host needs another host's state.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, model_validator

from hil.core.errors import suggest
from hil.core.messages import HEADING, POSITION, Message, to_json
from hil.core.settings import FARTHEST, Coordinate, Duration, Fraction, Name, NonNegative, Settings
from hil.core.step import Step
from hil.core.time import SECOND, to_ns, to_seconds
from hil.models.sensors.base import AIRWAVES, JAMMING, OFF, Reading, Sensor, SensorSettings, SensorState
from hil.models.sensors.distribution import Distribution
from hil.models.sensors.interference import Deviation, Ranging, interference_at

_MOST_BYTES = 200_000  # in one reading, so that it fits a service message; further messages wait for the next reading
_ENVELOPE = 1000  # bytes allowed for the keys that a reading adds to each body
_LARGEST_BODY = 65_536

Amount = Annotated[NonNegative, Field(le=1e12)]


class Channel(Settings):
    type: Literal["broadcast", "group", "point_to_point"] = "broadcast"
    group: Name | None = None
    range: Distribution[Amount] = Field(default=FARTHEST, validate_default=True)
    bytes_per_second: Distribution[Amount] | None = None
    delivery: Distribution[Fraction] = Field(default=1.0, validate_default=True)
    latency: Distribution[Duration] = Field(default=0.0, validate_default=True)

    @model_validator(mode="after")
    def _names_its_group(self) -> Self:
        if (self.type == "group") != (self.group is not None):
            raise ValueError("`type: group` and `group: NAME` go together.")
        return self


class RadioMode(Ranging):
    bearing_noise: Deviation = 0.0


class RadioSettings(SensorSettings, RadioMode):
    id: Literal["radio"] = "radio"
    channels: Annotated[dict[Name, Channel], Field(min_length=1)]
    modes: dict[Name, RadioMode] = Field(default_factory=dict)


class Transmission(Settings):
    """One transmission, as it is sent on `airwaves`."""

    channel: str
    group: str | None
    position: tuple[Coordinate, Coordinate, Coordinate]
    range: float
    delivery: float
    latency: Annotated[float, Field(ge=0, le=1e9)]
    body: Any


@dataclass
class Arrival:
    due_ns: int
    size: int
    message: Reading


@dataclass
class RadioUnit(SensorState):
    arrivals: list[Arrival] = field(default_factory=list)
    budgets: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each channel: the second in which the radio last sent on it, and the bytes left for that second."""
    transmissions: int = 0


class Radio(Sensor[RadioSettings, RadioUnit]):
    kind = "radio"
    Settings = RadioSettings
    range_of_sight = 0.0
    can_fail = False
    State = RadioUnit
    hears = (AIRWAVES, JAMMING)

    def step(self, state: list[RadioUnit], step: Step) -> None:
        if decoded := {id(each): sent for each in step.inbox if (sent := self._decode(each))}:
            for row, unit in enumerate(state):
                if unit.mode != OFF and not step.pose_is_stale:
                    addressed = [(each, decoded[id(each)]) for each in step.inbox_of(row) if id(each) in decoded]
                    self._receive(unit, row, addressed, step)
        step.channels = {name: functools.partial(self._transmit, state, step, name) for name in self.settings.channels}
        super().step(state, step)

    def measure(self, unit: RadioUnit, mode: RadioSettings, row: int, step: Step) -> Reading:
        unit.arrivals.sort(key=lambda arrival: arrival.due_ns)
        count = 0
        size = 0
        for arrival in unit.arrivals:
            if arrival.due_ns >= step.t_ns or (count and size + arrival.size > _MOST_BYTES):
                break
            count += 1
            size += arrival.size
        arrived = unit.arrivals[:count]
        unit.arrivals = unit.arrivals[count:]
        return {"messages": [arrival.message for arrival in arrived]}

    def publish(self, reading: Reading, row: int, step: Step) -> None:
        if reading["messages"]:
            super().publish(reading, row, step)

    def _decode(self, message: Message) -> Transmission | None:
        """None unless the message is a transmission on one of this radio's channels."""
        if message.subject != AIRWAVES or len(message.json) > _MOST_BYTES:
            return None
        try:
            transmission = Transmission.model_validate_json(message.json)
        except pydantic.ValidationError:
            return None  # Any program on the broker can send on this subject.
        channel = self.settings.channels.get(transmission.channel)
        return transmission if channel is not None and channel.group == transmission.group else None

    def _receive(
        self, unit: RadioUnit, row: int, transmissions: list[tuple[Message, Transmission]], step: Step
    ) -> None:
        mode = self.modes[unit.mode]
        random = step.random.of(row)
        here = step.motion[row, POSITION].tolist()
        interference = interference_at(step, row, self.kind, mode.interference)
        draws = random.uniform("radio loss", len(transmissions))[0].tolist()
        errors = random.normal("radio noise", len(transmissions), 2)[0].tolist()
        for (message, transmission), draw, (along, aside) in zip(transmissions, draws, errors, strict=True):
            distance = math.dist(transmission.position, here)
            if distance > transmission.range or draw >= transmission.delivery * (1 - interference):
                continue
            deviation = mode.deviation(interference) + mode.noise_per_metre * distance
            bearing = (
                math.atan2(transmission.position[1] - here[1], transmission.position[0] - here[0])
                - step.motion[row, HEADING]
            )
            bearing += math.hypot(mode.bearing_noise, math.atan2(deviation, distance)) * aside
            heard = {
                "channel": transmission.channel,
                "sender": message.sender,
                "sent": to_seconds(message.stamp_ns),
                "distance": round(max(0.0, distance + deviation * along), 3),
                "bearing": round(math.remainder(bearing, math.tau), 3),
                "body": message.body["body"],  # Each receiver gets its own copy, because its mind may change it.
            }
            unit.arrivals.append(
                Arrival(message.stamp_ns + to_ns(transmission.latency), len(message.json) + _ENVELOPE, heard)
            )

    def _transmit(self, state: list[RadioUnit], step: Step, name: str, row: int, body: object, to: str | None) -> bool:
        unit = state[row]
        channel = self.settings.channels[name]
        random = step.random.of(row)
        self._refuse_wrong_address(name, to)
        size = len(to_json(body))
        if size > _LARGEST_BODY:
            raise ValueError(f"a radio message of {size:,} bytes is over the limit of {_LARGEST_BODY:,}")
        if unit.mode == OFF or step.pose_is_stale:
            return False
        if channel.bytes_per_second is not None:
            second, left = unit.budgets.get(name, (-1, 0.0))
            if second != step.t_ns // SECOND:
                second = step.t_ns // SECOND
                left = channel.bytes_per_second.draw(random, f"radio budget {name}")
            unit.budgets[name] = (second, left - size if size <= left else left)
            if size > left:
                return False
        unit.transmissions += 1
        transmission = {"channel": name, "group": channel.group, "position": step.motion[row, POSITION], "body": body}
        for key in ("range", "delivery", "latency"):
            transmission[key] = getattr(channel, key).draw(random, f"radio {key} {unit.transmissions}")
        step.send(row, AIRWAVES, transmission, to=to)
        return True

    def _refuse_wrong_address(self, name: str, to: str | None) -> None:
        kind = self.settings.channels[name].type
        if (kind == "point_to_point") != (to is not None):
            raise ValueError(f"'{name}' is a {kind} channel, so it {'needs' if to is None else 'takes no'} `to`")
        if to is not None and to not in self.scenario.numbers:
            raise ValueError(f"there is no agent '{to}'. {suggest(to, self.scenario.names[:1000])}")
