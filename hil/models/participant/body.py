"""The participant's body. It moves as the person commands, as far as walls and other bodies allow."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field

from hil.core.arrays import Floats, Ints
from hil.core.geometry.footprints import has_footprint, nearest_to_point, pose_of
from hil.core.geometry.primitives import norm, wrap
from hil.core.geometry.shape import Footprints
from hil.core.geometry.terrain import Terrain
from hil.core.kernel import kernel, subroutine
from hil.core.messages import AX, AY, HEADING, TURN, VX, VY, X, Y
from hil.core.model import Model
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import BodySettings, Coordinate, Period, Positive
from hil.core.step import Step
from hil.core.time import MILLISECOND, next_multiple
from hil.models.lift import LIFT
from hil.models.navigation.surroundings import Surroundings, bodies_near, surroundings_of
from hil.models.participant import protocol
from hil.models.participant.buttons import Buttons, Pressed
from hil.models.participant.protocol import EYE_LEVEL, Answer, Pose, SpeedNotice, Stride
from hil.models.pedestrian.stepping import keep_clear
from hil.models.pedestrian.view import GAP, TO_X, TO_Y, View, Walker, facings_of, look
from hil.models.sensors.detector import Detector, DetectorSettings

_TURN_RATE = 2.0  # rad/s
_LONGEST_STEP = 0.5  # metres
_FASTEST = 3.0  # m/s at which the body moves towards a tracked pose
_SMOOTHING = 0.1  # seconds; without it, the body would move in jerks if the tracker's period is longer than its own
_REPORT_NS = 100 * MILLISECOND


class ParticipantSettings(BodySettings):
    period: Period = 0.05
    radius: Annotated[Positive, Field(le=0.5)] = 0.2
    height: Positive = 1.75
    speed: Annotated[Positive, Field(le=_FASTEST)] = 1.34
    range: Annotated[Positive, Field(le=1000)] = 20.0
    field_of_view: Annotated[Positive, Field(le=6.2832)] = 3.5
    tracker_origin: tuple[Coordinate, Coordinate, Coordinate] = (0.0, 0.0, 0.0)

    def may_change_floor(self) -> bool:
        return True


@dataclass
class Person:
    """The latest input of one person and the run's speed, each with the time until which it is valid."""

    speed: float | None = None
    speed_until: float = 0.0
    stride: tuple[float, float, float] | None = None
    pose: tuple[float, float, float | None] | None = None
    input_until: float = 0.0
    pressed: Pressed = field(default_factory=Pressed)
    report_ns: int = 1  # There is no report at time 0, when the body perceives nobody and has no speed notice.


class Participants(Model[ParticipantSettings, list[Person]]):
    kind = "pedestrian"
    Settings = ParticipantSettings
    hears = (protocol.STEER, LIFT, *Detector.hears)
    period_bounds = (0.001, 0.1)

    def __init__(self, settings: ParticipantSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        sight = settings.radius + float(scenario.radii.max()) + 2 * _LONGEST_STEP
        self._walker = Walker(settings.radius, settings.height, sight, _LONGEST_STEP)
        self._walls = terrain.walls(math.ceil(self._walker.sight))
        self._extra_clearances = np.zeros(len(scenario.names))
        self._buttons = Buttons(terrain, settings)
        view = settings.model_dump(include={"range", "field_of_view"})
        eyes = DetectorSettings(type=Detector.kind, height=settings.height * EYE_LEVEL, **view)
        self._eyes = Detector(eyes, entry, scenario, terrain)

    def start(self, motion: Floats, random: Random) -> list[Person]:
        return [Person() for _ in motion]

    def step(self, state: list[Person], step: Step) -> None:
        if not step.dt:
            return
        desired = np.zeros((len(state), 3))
        for row, person in enumerate(state):
            self._read_input(person, row, step)
            desired[row] = self._desired_motion(person, step.motion[row], step.dt)
            self._buttons.operate(person.pressed, row, step)
        around = surroundings_of(step, self._walls, self._walker.sight / 2)
        _walk(
            step.agents,
            step.motion,
            desired,
            self._walker,
            around,
            self.scenario.footprints,
            View.of(around, facings_of(around)),
            self._extra_clearances,
            step.dt,
        )
        for row, person in enumerate(state):
            if step.t_ns >= person.report_ns:
                person.report_ns = next_multiple(step.t_ns + 1, _REPORT_NS)
                self._report(person, row, step)

    def _read_input(self, person: Person, row: int, step: Step) -> None:
        for t, content in protocol.steering(step.inbox_of(row)):
            match content:
                case SpeedNotice():
                    person.speed = content.speed
                    person.speed_until = t + content.speed * protocol.NOTICE_LIFETIME
                case Answer():
                    self._buttons.press(person.pressed, content.answer, step.motion[row])
                case Stride():
                    person.stride = (content.walk, content.sidestep, content.turn)
                    person.pose = None
                    person.input_until = t + protocol.INPUT_LIFETIME
                case Pose():
                    person.stride = None
                    person.pose = self._to_world_coordinates(content)
                    person.input_until = t + protocol.INPUT_LIFETIME
        # A notice expires, because a lockstep run sends none, even if it was resumed from a paced run.
        if step.t - step.dt > person.speed_until:
            person.speed = None
        if step.t > person.input_until or person.speed != 1:
            person.stride = person.pose = None

    def _to_world_coordinates(self, pose: Pose) -> tuple[float, float, float | None]:
        x, y, angle = self.settings.tracker_origin
        dx, dy = _rotated(pose.x, pose.y, angle)
        return x + dx, y + dy, None if pose.heading is None else pose.heading + angle

    def _desired_motion(self, person: Person, motion: Floats, dt: float) -> tuple[float, float, float]:
        """The velocity (x, y) that the person asks for, and the heading after this step."""
        if person.stride is not None:
            walk, sidestep, turn = person.stride
            heading = motion[HEADING] + turn * _TURN_RATE * dt
            speed = self.settings.speed / max(math.hypot(walk, sidestep), 1.0)
            return *_rotated(walk * speed, sidestep * speed, heading), heading
        if person.pose is not None:
            x, y, tracked_heading = person.pose
            dx, dy = x - motion[X], y - motion[Y]
            distance = math.hypot(dx, dy)
            seconds = max(distance / _FASTEST, _SMOOTHING, dt)
            if tracked_heading is not None:
                heading = tracked_heading
            elif distance > self.settings.radius / 4:
                heading = math.atan2(dy, dx)
            else:
                heading = motion[HEADING]
            return dx / seconds, dy / seconds, heading
        return 0.0, 0.0, motion[HEADING]

    def _report(self, person: Person, row: int, step: Step) -> None:
        eyes = self._eyes
        motion = step.motion[row]
        report = {
            "suspended": protocol.why_suspended(person.speed),
            **dict(zip(("x", "y", "z", "heading"), motion[: HEADING + 1].round(3).tolist(), strict=True)),
            "sees": eyes.measure(eyes.State(), eyes.settings, row, step)["objects"],
            "prompts": list(self._buttons.within_reach(motion)),
        }
        step.send(row, protocol.PARTICIPANT, report, latched=True)


def _rotated(x: float, y: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return x * cos - y * sin, x * sin + y * cos


@kernel
def _walk(
    agents: Ints,
    motion: Floats,
    desired: Floats,
    walker: Walker,
    around: Surroundings,
    footprints: Footprints | None,
    view: View,
    extra_clearances: Floats,
    dt: float,
) -> None:
    for row in range(len(agents)):
        pose = motion[row]
        _, close, walls = look(view, 0, around, extra_clearances, agents[row], pose, walker)
        if footprints is not None:
            close = _fill_close(view, around, footprints, agents[row], pose, walker)
        vx, vy = keep_clear(view.close[:close], view.walls[:walls], walker, desired[row, 0], desired[row, 1], dt)
        pose[TURN] = wrap(desired[row, 2] - pose[HEADING]) / dt
        pose[HEADING] = wrap(desired[row, 2])
        pose[AX], pose[AY] = (vx - pose[VX]) / dt, (vy - pose[VY]) / dt
        pose[VX], pose[VY] = vx, vy
        pose[X] += vx * dt
        pose[Y] += vy * dt


@subroutine
def _fill_close(view: View, around: Surroundings, footprints: Footprints, me: int, pose: Floats, walker: Walker) -> int:
    """Replace the view's close bodies, which `look` takes for discs. Returns how many there are."""
    count = bodies_near(around, me, pose, walker.height, walker.sight, view.rows)
    for index, other in enumerate(view.rows[:count]):
        agent = around.agents[other]
        if has_footprint(footprints, agent):
            gap, nx, ny, _, _ = nearest_to_point(footprints, agent, pose_of(around.motion[other]), pose[X], pose[Y])
        else:
            dx, dy = pose[X] - around.motion[other, X], pose[Y] - around.motion[other, Y]
            distance = max(norm(dx, dy), 1e-9)
            gap, nx, ny = distance - around.radii[other], dx / distance, dy / distance
        view.close[index, TO_X], view.close[index, TO_Y] = -nx, -ny
        view.close[index, GAP] = gap - walker.radius
    return count
