"""The players of tag.yaml. Of the others, each knows only what its sensors and its radio tell it."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

import hil

Point = tuple[float, float]

IN_PLAY = 0.9  # metres up; a runner below this has been tagged
MEMORY = 2.0  # seconds for which a sighting is acted on


def sighted(me: hil.Me, team: str) -> list[dict[str, Any]]:
    """The players of a team that are in view and in play, nearest first."""
    return [each for each in me.read("detections")["objects"] if each["id"].startswith(team) and each["z"] > IN_PLAY]


def received(me: hil.Me, channel: str) -> list[dict[str, Any]]:
    return [message for message in me.read("radio")["messages"] if message["channel"] == channel]


def fly(me: hil.Me, target: Point, speed: float, climb: float = 0.0) -> None:
    """Head for a point, but give way to the nearest thing that the lidar shows, passing it on the right."""
    offset = target - me.position[:2]
    velocity = offset * min(3.0, speed / max(math.hypot(*offset), 1e-9))
    scan = me.read("scan")
    beam = int(scan["ranges"].argmin())
    if (gap := scan["ranges"][beam]) < scan["range_max"]:
        angle = me.heading + scan["angle_min"] + beam * scan["angle_increment"]
        towards, right = np.array([[math.cos(angle), math.sin(angle)], [math.sin(angle), -math.cos(angle)]])
        too_fast = max(0.0, velocity @ towards - (gap - 1.2))
        velocity += too_fast * (right / 2 - towards)
    me.move(*velocity, climb)


class Chaser(hil.StateMachine):
    field: tuple[Point, Point]
    speed: float

    transitions: ClassVar = {"search": ("chase",), "chase": ("search",)}

    @dataclass
    class State(hil.StateMachine.State):
        target: Point | None = None
        seen_at: float = -MEMORY

    def search(self, state: State, me: hil.Me) -> str | None:
        if state.target is None or math.dist(state.target, me.position[:2]) < 3:
            (left, bottom), (right, top) = self.field
            state.target = (left + me.random() * (right - left), bottom + me.random() * (top - bottom))
        self.pursue(state, me)
        return "chase" if state.seen_at == me.t else None

    def chase(self, state: State, me: hil.Me) -> str | None:
        self.pursue(state, me)
        return "search" if me.t - state.seen_at > MEMORY else None

    def pursue(self, state: State, me: hil.Me) -> None:
        """Trust its own eyes first, then the coordinator, and a team mate only while it has no better lead."""
        if runners := sighted(me, "runners"):
            state.target, state.seen_at = (runners[0]["x"], runners[0]["y"]), me.t
            me.transmit("team", state.target)
            me.transmit("tag", "tag", to=runners[0]["id"])
        elif leads := received(me, "orders") or (state.phase == "search" and received(me, "team")):
            state.target, state.seen_at = tuple(leads[-1]["body"]), me.t
        fly(me, state.target, self.speed)


class Runner(hil.UtilityMind):
    field: tuple[Point, Point]
    speed: float
    pen: Point

    @dataclass
    class State:
        is_tagged: bool = False
        threats: list[Point] = field(default_factory=list)
        seen_at: float = 0.0

    def step(self, state: State, me: hil.Me) -> None:
        state.is_tagged |= bool(received(me, "tag"))
        chasers = [] if state.is_tagged else sighted(me, "chasers")
        me.switch("jamming", "default" if chasers else "off")
        if state.is_tagged:
            fly(me, self.pen, self.speed, climb=2 * (0.2 - me.position[2]))
            return
        if chasers:
            state.threats, state.seen_at = [(each["x"], each["y"]) for each in chasers], me.t
            me.transmit("team", "help")
        elif cries := received(me, "team"):  # Where a team mate cries for help, there is a chaser.
            state.threats = [self.beyond(me, me.heading + cry["bearing"], cry["distance"]) for cry in cries]
            state.seen_at = me.t
        if state.threats and me.t - state.seen_at <= MEMORY:
            super().step(state, me)
        else:
            fly(me, me.position[:2], self.speed)

    def options(self, state: State, me: hil.Me) -> list[float]:
        return [eighth * math.tau / 8 for eighth in range(8)]

    def forecast(self, state: State, me: hil.Me, option: float) -> Point:
        """Where it would be in a second, as it may not leave the field."""
        return tuple(np.clip(self.beyond(me, option, self.speed), *self.field).round(2))

    def utility(self, state: State, me: hil.Me, forecast: Point) -> float:
        return min(math.dist(forecast, threat) for threat in state.threats)

    def act(self, state: State, me: hil.Me, option: float) -> None:
        fly(me, self.forecast(state, me, option), self.speed)

    def beyond(self, me: hil.Me, direction: float, distance: float) -> Point:
        return me.position[0] + distance * math.cos(direction), me.position[1] + distance * math.sin(direction)


class Coordinator(hil.Agent):
    def step(self, state: None, me: hil.Me) -> None:
        """Send each chaser after the nearest runner that has none after it yet, or else the nearest of all."""
        runners = [(each["x"], each["y"]) for each in sighted(me, "runners")]
        free = list(runners)
        for chaser in sorted(sighted(me, "chasers"), key=lambda each: each["id"]) if runners else ():
            _, target = min((math.dist(runner, (chaser["x"], chaser["y"])), runner) for runner in free or runners)
            free = [runner for runner in free if runner != target]
            me.transmit("orders", target, to=chaser["id"])
