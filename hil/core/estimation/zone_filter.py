"""Which zones a moving entry has in sight, so that its host needs only the movement there.

The filter is part of the step, and not of the network. So an entry knows the same on a host that receives everything.
A zone comes into sight early enough for each body there to have a track before it is within the entry's range.
"""

from dataclasses import dataclass

import numpy as np

from hil.core.arrays import Floats
from hil.core.faults import MESSAGE_FAULTS, MOVEMENT, Fault
from hil.core.messages import POSITION, VELOCITY
from hil.core.scenario import PERSON, ROBOT, Entry, Scenario
from hil.core.time import MILLISECOND, to_seconds

REVIEW_INTERVAL_NS = 100 * MILLISECOND

_SUBSCRIBING_NS = 200 * MILLISECOND  # for a subscription to take effect over a slow link
_FRAMES_FOR_A_TRACK = 2
_KNOWN_KINDS = (PERSON, ROBOT)
_MOVING_FAULTS = ("clock_skew", "overspeed")
_WALKING_SPEED = 1.5  # m/s, the least at which others are taken to come nearer
_HYSTERESIS = 0.5  # metres, so that an agent at the limit does not subscribe and unsubscribe at each review


def filtered_kinds(entry: Entry, scenario: Scenario) -> tuple[str, ...]:
    """The kinds whose movement the entry receives only from the zones in its sight."""
    if entry.sight is None:
        return ()
    kinds = (kind for kind in entry.perceives if kind not in scenario.kinds_heard_everywhere)
    # A filter that nobody asked for must change nothing, so it leaves out the kinds whose speed is not known.
    return tuple(kind for kind in kinds if kind in _KNOWN_KINDS or entry.body.settings.get("sight"))


def _top_speed(entry: Entry) -> float:
    keys = entry.body.settings
    stated = [keys.get("max_speed"), keys.get("speed"), *(each.get("speed") for each in keys.get("triggers", ()))]
    return float(max(filter(None, stated), default=0.0))


@dataclass(frozen=True)
class ZoneFilter:
    senders: frozenset[int]
    """The entries whose frames it filters."""
    _receiver: int
    _zones: tuple[int, ...]
    _lowest: Floats
    """[zones, 3]: the corner of each zone's box. `_highest` is the opposite one."""
    _highest: Floats
    _range: float
    _height: float
    _lead_ns: int
    _others_speed: float
    _agents: tuple[range, ...]

    @classmethod
    def of(cls, entry: Entry, scenario: Scenario) -> "ZoneFilter | None":
        """None if the entry always receives the same."""
        kinds = filtered_kinds(entry, scenario)
        senders = [other for other in scenario.entries if other.moves and other.kind in kinds]
        if entry.sight is None or not senders:
            return None
        world = scenario.world
        numbers = tuple(number for number in entry.zones if number)  # The rest of the world has no box.
        boxes = np.empty((len(numbers), 2, 3))
        for box, number in zip(boxes, numbers, strict=True):
            zone = world.zones[number - 1]
            box[:, :2] = zone.area
            box[:, 2] = (-np.inf, np.inf) if zone.floor is None else world.heights_of(zone.floor)
        delays_ns = scenario.delays_to(entry)
        others = [other for other in senders if other is not entry or len(entry.names) > 1]
        tracking_ns = max(_FRAMES_FOR_A_TRACK * other.period_ns + delays_ns[other.number] for other in senders)
        return cls(
            senders=frozenset(other.number for other in senders),
            _receiver=entry.number,
            _zones=numbers,
            _lowest=boxes[:, 0],
            _highest=boxes[:, 1],
            _range=entry.sight + max(other.radius for other in senders),
            _height=max(other.height for other in (entry, *senders)),
            _lead_ns=_SUBSCRIBING_NS + tracking_ns,
            _others_speed=max([_WALKING_SPEED, *(_top_speed(other) for other in others if other.kind in _KNOWN_KINDS)]),
            _agents=tuple(other.agents for other in others),
        )

    def out_of_sight(self, motion: Floats, period_ns: int, before: frozenset[int]) -> frozenset[int]:
        """The zones that none of these members needs. `before` is the previous answer."""
        lead = to_seconds(self._lead_ns + max(period_ns, REVIEW_INTERVAL_NS))
        positions = motion[:, None, POSITION]
        offsets = np.clip(positions, self._lowest, self._highest) - positions
        velocity = motion[:, VELOCITY, None]
        closing_speeds = np.hypot(velocity[:, 0], velocity[:, 1]) + self._others_speed
        beside = np.hypot(offsets[..., 0], offsets[..., 1]) - self._range - closing_speeds * lead
        above = np.abs(offsets[..., 2]) - self._height - np.abs(velocity[:, 2]) * lead
        beyond = np.maximum(beside, above).min(axis=0, initial=np.inf).tolist()
        return frozenset(
            zone
            for zone, distance in zip(self._zones, beyond, strict=True)
            if distance > (0.0 if zone in before else _HYSTERESIS)
        )

    def is_disturbed_by(self, faults: list[Fault]) -> bool:
        """Whether the bodies of a zone might not have tracks in time, or might seem to be elsewhere."""
        return any(map(self._is_disturbing, faults))

    def _is_disturbing(self, fault: Fault) -> bool:
        if fault.type in MESSAGE_FAULTS:
            return any(fault.lies_between(sender, self._receiver, MOVEMENT) for sender in self.senders)
        first, end = fault.agents
        return fault.type in _MOVING_FAULTS and any(first < each.stop and each.start < end for each in self._agents)
