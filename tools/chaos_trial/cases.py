"""What a seed stands for: a robot, a fence, a goal and one event.

Seeds go through the pairs of robot and event in turn. All else is drawn from the seed.
"""

import math
import random
from dataclasses import dataclass
from typing import Any, Literal

from tests.standins import SLUGGISH, Pose, Traits

RADIUS = 0.2
TOLERANCE = 0.3  # metres from the goal that count as reaching it
PROCESSES = ("device host", "mind host", "center")
_FROM_ORIGIN = 4.0  # metres; no robot gets that far in a run

_COMMON = ["none", *(f"{verb} {process}" for process in PROCESSES for verb in ("kill", "freeze")), "unplug"]
_ON_MQTT = [*_COMMON, "kill broker", "freeze broker", "frozen pose", "lagging pose", "glitch", "zero pose"]
EVENTS = {"serial": [*_COMMON, "frozen encoders", "miswired encoders"], "json": _ON_MQTT, "vda5050": _ON_MQTT}
PAIRS = [(robot, event) for robot, events in EVENTS.items() for event in events]
PAIRS += [(robot, "none") for robot in EVENTS]  # False stops depend on chance the most, so they get twice the runs.
random.Random(0).shuffle(PAIRS)  # A few seeds in a row then make a fair sample.

Placement = Literal["near", "far", "beyond"]
"""A goal is inside the fence and in reach, inside it and too far for the time, or beyond it."""


@dataclass(frozen=True)
class Case:
    seed: int
    robot: str
    event: str
    traits: Traits
    noise: float
    interval: tuple[float, float]
    speed: float
    start: Pose
    placement: Placement
    goal: tuple[float, float]
    fence: tuple[tuple[float, float], tuple[float, float]]
    moment: float
    """Seconds from the robot's first motion to the event."""
    outage: float
    """Seconds until the thaw, or the return of the broker or the cable. By then the gate has disarmed."""
    ends_in_outage: bool
    """Whether the run is over before its frozen broker thaws, so that no later stop can follow the old commands."""
    stamps: bool
    mega: bool
    wiring: str
    lag_rate: float
    old_stamps: bool

    @property
    def duration(self) -> float:
        if self.event == "unplug":
            return 14.0  # The robot needs time to return and to be armed. The run is cut short after that.
        if self.ends_in_outage:
            return round(self.moment + 1.5, 1)
        if self.event.startswith(("kill", "freeze")):
            return round(self.moment + self.outage + 2.0, 1)
        return 6.0

    def scenario(self) -> dict[str, Any]:
        rover = {
            "id": "rover",
            "kind": "robot",
            "at": [self.start.x, self.start.y],
            "heading": self.start.heading,
            "radius": RADIUS,
            "max_speed": self.speed,
            "goal": self.goal,
        }
        return {
            "duration": self.duration,
            "world": {"bounds": [[-12, -12], [12, 12]]},
            "agents": [rover],
            "checks": [{"reaches": {"agent": "rover", "point": self.goal, "tolerance": TOLERANCE}}],
        }

    def bench(self, device: dict[str, Any]) -> dict[str, Any]:
        limits = {"speed": self.speed, "geofence": self.fence}
        return {"broker": "managed", "devices": {"rover": device | {"limits": limits}}}


def make_case(seed: int) -> Case:
    robot, event = PAIRS[seed % len(PAIRS)]
    draw = random.Random(seed)
    sluggish = event == "none" or draw.random() < 0.3
    brisk = Traits(draw.uniform(0, 0.05), draw.uniform(0.03, 0.15), draw.uniform(0, 0.05), draw.uniform(1, 2))
    speed = round(draw.uniform(0.4, 0.5), 2)
    placement = _placement(event, draw)

    # The robot heads for the origin, so that a pose of 0, 0, 0 lies on a far goal.
    axis = draw.randrange(4) * math.pi / 2
    course = axis + draw.uniform(-0.4, 0.4)

    def ahead(distance: float) -> tuple[float, float]:
        left = distance - _FROM_ORIGIN
        return round(left * math.cos(course), 3), round(left * math.sin(course), 3)

    to_goal = {"near": 2.2 * speed, "far": _FROM_ORIGIN, "beyond": 3.5}[placement]
    # An unplugged base drives on for 2 s whatever the testbed does, so the fence is over 1 s of travel from the event.
    to_fence = speed * draw.uniform(2.6, 3.0) if placement == "beyond" else to_goal + 1.0
    return Case(
        seed=seed,
        robot=robot,
        event=event,
        traits=SLUGGISH if sluggish else brisk,
        noise=0.06 if sluggish and robot != "serial" else 0.0,
        interval=(0.03, 0.3 if sluggish else draw.uniform(0.03, 0.3)),
        speed=speed,
        start=Pose(*ahead(0), round(math.remainder(course + draw.uniform(-0.3, 0.3), math.tau), 3)),
        placement=placement,
        goal=ahead(to_goal),
        fence=_fence(ahead(0), ahead(to_fence), axis),
        moment=draw.uniform(0.3, 1.3),
        outage=_outage(event, draw),
        ends_in_outage=event == "freeze broker" and draw.random() < 0.5,
        stamps=draw.random() < 0.5 or event == "frozen pose",
        mega=draw.random() < 0.25,
        wiring=draw.choice(["reversed", "left reversed", "swapped"]),
        lag_rate=draw.uniform(0.3, 0.8),
        old_stamps=draw.random() < 0.5,
    )


def _placement(event: str, draw: random.Random) -> Placement:
    if event == "none":
        return draw.choice(["near", "near", "near", "beyond"])
    if event == "glitch":
        return draw.choice(["near", "far"])
    if event == "zero pose":
        return draw.choice(["far", "beyond"])
    return draw.choice(["near", "beyond", "beyond"])


def _outage(event: str, draw: random.Random) -> float:
    """A long freeze outlasts the testbed's patience with a host, or with a connection to a broker."""
    if event == "freeze broker":
        return draw.uniform(2.0, 4.5)
    if event.startswith("freeze") and draw.random() < 0.2:
        return draw.uniform(3.2, 4.0)
    return draw.uniform(1.5, 2.2)


def _fence(
    start: tuple[float, float], end: tuple[float, float], axis: float
) -> tuple[tuple[float, float], tuple[float, float]]:
    """A rectangle whose side in the direction `axis` the body touches at `end`. The other sides are well clear."""
    outward = (round(math.cos(axis)), round(math.sin(axis)))
    low = []
    high = []
    for one, other, sign in zip(start, end, outward, strict=True):
        low.append(round(min(one, other) - RADIUS - (0 if sign < 0 else 1.0), 3))
        high.append(round(max(one, other) + RADIUS + (0 if sign > 0 else 1.0), 3))
    return (low[0], low[1]), (high[0], high[1])
