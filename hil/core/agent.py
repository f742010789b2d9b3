"""A user's own agent: a small class with one method and one dataclass of state, run as a model like any other."""

import copy
import dataclasses
import inspect
import math
import typing
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pydantic

from hil.core.arrays import Floats
from hil.core.errors import SettingError, StepError, suggest
from hil.core.geometry.terrain import Terrain
from hil.core.messages import HEADING, POSITION, VELOCITY, Message
from hil.core.model import Model
from hil.core.neighbour_search import prepare_search
from hil.core.random import Random
from hil.core.scenario import Entry, Scenario
from hil.core.settings import AgentSettings, Duration, Settings
from hil.core.step import Intent, Port, Step
from hil.core.time import to_ns, to_seconds
from hil.core.user_code.classes import load_class
from hil.core.user_code.failures import USER_FAILURES, describe

OVERRUN = "overrun"  # the subject of the message that reports that a mind has exceeded its thinking budget


class Agent(ABC):
    """The base of a mind. Annotated class attributes are its parameters, which the scenario sets under `params`.

    Everything that a mind remembers goes into `State`, so that a run can be checkpointed and spread over hosts.
    """

    hears: ClassVar[tuple[str, ...]] = ()
    """The subjects of the service messages that the mind receives."""
    thinking_budget: Duration | None = None
    """The modelled seconds that the mind may `spend` in one step. None means its period."""
    command_lifetime: Duration = 0.3
    """How long the last command stays in force while the mind exceeds its thinking budget."""

    @dataclass
    class State:
        """Replace it with a dataclass of your own, in which every field has a default."""

    def validate(self) -> None:  # noqa: B027 (it is optional)
        """Raise ValueError if the class or its parameters cannot work. Called once, before the run."""

    @abstractmethod
    def step(self, state: Any, me: "Me") -> None:
        """Look at the world through `me`, update `state`, and act through `me`."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set self.{name}: keep what changes in the State dataclass")


@dataclass(frozen=True)
class Neighbour:
    """Another agent, as estimated from its messages."""

    id: str
    kind: str
    position: Floats
    velocity: Floats
    heading: float
    radius: float
    """For a body with a footprint, that of the circle about its position that holds the footprint."""
    distance: float
    """The distance between the two centres."""
    stale: bool
    footprint: tuple[tuple[float, float], ...] = ()
    """Its corners in its own frame, counter-clockwise. Empty for a disc."""
    plan: Floats | None = None
    """[k, 4]: the rest of its latest plan, as seconds from now, x, y and z. None if its entry sends no plans."""


class Me:
    """What one agent knows in one step, and the methods by which it acts."""

    def __init__(self, mind: "Mind", step: Step, row: int) -> None:
        self._mind = mind
        self._step = step
        self._row = row
        self.id = step.name(row)
        self.t = step.t
        self.dt = step.dt
        self.position: Floats = step.motion[row, POSITION].copy()
        self.velocity: Floats = step.motion[row, VELOCITY].copy()
        self.heading = float(step.motion[row, HEADING])
        self._draws = 0
        self._spent_ns = 0
        self._commands: dict[str, tuple[float, ...]] = {}

    @property
    def inbox(self) -> list[Message]:
        """The service messages for this agent that have arrived since its last step."""
        return [message for message in self._step.inbox_of(self._row) if message.subject in self._mind.subjects]

    @property
    def time_left(self) -> float:
        """The seconds left of this step's thinking budget. Once it is negative, commands come too late."""
        return to_seconds(self._mind.budget_ns - self._spent_ns)

    def spend(self, seconds: float) -> None:
        """Count this much modelled time against the thinking budget."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"spend() takes a finite time that is not negative, not {seconds}")
        self._spent_ns += to_ns(seconds)

    def read(self, sensor: str) -> dict[str, Any] | None:
        """The reading of one of this agent's sensors in this step. None if the sensor is off or no reading was due."""
        return self._port(sensor).readings.get(self._row)

    def switch(self, sensor: str, mode: str) -> None:
        """Set the mode of one of this agent's sensors. The mode applies from the next step on."""
        self._port(sensor).switch(self._row, mode)

    def transmit(self, channel: str, body: object, *, to: str | None = None) -> bool:
        """Send by radio. Returns True if the message was sent, which does not mean that anybody received it."""
        if channel not in self._step.channels:
            raise ValueError(f"the agent has no radio channel '{channel}'. {suggest(channel, self._step.channels)}")
        return self._step.channels[channel](self._row, body, to)

    def hears(self, subject: str) -> bool:
        """Whether messages on this subject reach the agent's inbox."""
        return subject in self._mind.subjects

    def latest(self, subject: str, sender: str) -> Any:
        """The body of the sender's latest latched message on a subject, or None."""
        message = self._step.latest(subject).get(sender)
        return None if message is None else message.body

    def neighbours(self, within: float = math.inf, kind: str | None = None) -> list[Neighbour]:
        """The other moving agents, nearest first."""
        step = self._step
        others = step.neighbours
        rows, distances = step.search_among(kind).near(self.position, within)
        me = step.agents.item(self._row)
        found = zip(rows.tolist(), distances.tolist(), strict=True)
        return [self._neighbour(row, distance) for row, distance in found if others.agents.item(row) != me]

    def locate(self, place: str) -> Floats:
        """The x, y and z of one of the world's named places."""
        places = self._mind.scenario.world.places
        if place not in places:
            raise ValueError(f"there is no place '{place}'. {suggest(place, places)}")
        return np.array(places[place])

    def random(self) -> float:
        """The next number of this agent's own stream, uniform in [0, 1)."""
        self._draws += 1
        return float(self._step.random.of(self._row).uniform(f"mind {self._draws}")[0])

    def go_to(self, point: Sequence[float] | Floats | str) -> None:
        """Go to a named place, or to a point whose z may select a floor. The goal stays until another is given."""
        goal = self.locate(point) if isinstance(point, str) else point
        if len(goal) not in (2, 3):
            raise ValueError(f"go_to() takes two or three coordinates, not {len(goal)}")
        self._command("goal", "go_to", goal)

    def drive(self, speed: float, turn_rate: float) -> None:
        """Drive at this speed and turn rate for this step, within the body's limits. Obstacles are not avoided."""
        self._command("drive", "drive", (speed, turn_rate))

    def move(self, vx: float, vy: float, vz: float = 0.0) -> None:
        """Move at this velocity for this step. Obstacles are not avoided."""
        self._command("velocity", "move", (vx, vy, vz))

    def send(self, subject: str, body: object, *, to: str | None = None, latched: bool = False) -> None:
        """Send a service message to all who hear the subject, or to one agent or entry among them."""
        self._step.send(self._row, subject, body, to=to, latched=latched)

    def log(self, stage: str, **details: Any) -> None:
        """Put one stage of a decision into the recording."""
        self._step.log(self._row, stage, **details)

    def measure(self, name: str, value: float, *, mean: bool = False) -> None:
        """Add to a named measure: the sum, or the mean, of what the agents give in this step."""
        self._step.measure(name, value, mean=mean)

    def leave(self) -> None:
        """Leave the world after this step."""
        self._step.leave(self._row)

    def _neighbour(self, row: int, distance: float) -> Neighbour:
        others = self._step.neighbours
        agent = others.agents.item(row)
        entry = others.scenario.entries[others.entries.item(row)]
        motion = others.motion[row].copy()
        return Neighbour(
            id=others.scenario.names[agent],
            kind=entry.kind,
            position=motion[POSITION],
            velocity=motion[VELOCITY],
            heading=motion.item(HEADING),
            radius=entry.radius,
            distance=distance,
            stale=others.stale.item(row),
            footprint=entry.footprint,
            plan=self._step.plan_of(agent),
        )

    def _port(self, sensor: str) -> Port:
        if sensor not in self._step.ports:
            raise ValueError(f"the agent carries no sensor '{sensor}'. {suggest(sensor, self._step.ports)}")
        return self._step.ports[sensor]

    def _command(self, intent_field: str, method: str, values: Sequence[float] | Floats) -> None:
        if intent_field not in self._mind.body.obeys:
            raise TypeError(f"the kind '{self._mind.entry.kind}' has no {method}()")
        if not all(map(math.isfinite, values)):
            raise ValueError(f"{method}() was given NaN or infinity")
        if self._spent_ns <= self._mind.budget_ns:
            self._commands[intent_field] = tuple(map(float, values))


def parameters_of(agent: type) -> type[Settings]:
    """The agent's annotated class attributes, as the keys that `params` may hold."""
    fields: dict[str, Any] = {
        name: (hint, getattr(agent, name, ...))
        for name, hint in typing.get_type_hints(agent, include_extras=True).items()
        if typing.get_origin(hint) is not ClassVar and not name.startswith("_") and name != "hears"
    }
    return pydantic.create_model(agent.__name__, __base__=Settings, **fields)


@dataclass
class Memory:
    """The data of one member's mind that is kept between steps."""

    own: Any
    """The instance of the mind's `State`."""
    commands: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """By field of `Intent`, the commands of the latest step that gave a command in time or stayed within budget."""
    commanded_ns: int = 0


class Mind(Model[AgentSettings, list[Memory]]):
    """Steps an `Agent` once for each member, before the body, and puts its commands into the step's intent."""

    kind = "mind"

    def __init__(self, settings: AgentSettings, entry: Entry, scenario: Scenario, terrain: Terrain) -> None:
        super().__init__(settings, entry, scenario, terrain)
        self.body = load_class(entry.body.model, Model)  # type: ignore[type-abstract]
        agent_class = load_class(settings.mind or "", Agent)  # type: ignore[type-abstract]
        if inspect.isabstract(agent_class):
            missing = min(agent_class.__abstractmethods__)
            parameters = ", ".join(inspect.signature(getattr(agent_class, missing)).parameters)
            raise SettingError(f"{agent_class.__name__} has no {missing}({parameters}) method.", "mind")
        self._agent = object.__new__(agent_class)
        vars(self._agent).update(parameters_of(agent_class).model_validate(settings.params))
        budget = self._agent.thinking_budget
        hears = self._agent.hears
        prepare_search(len(entry.names))
        self.budget_ns = entry.period_ns if budget is None else to_ns(budget)
        # Subjects that only the sensors hear stay out of the inbox. Otherwise a mind could bypass its radio.
        self.subjects = {*([hears] if isinstance(hears, str) else hears), *self.body.hears}
        self.subjects.update(entry.body.settings.get("hears", ()))
        # `__setattr__` cannot see `self.seen.append(...)`, so containers are compared with a copy after each step.
        attributes = {name: getattr(self._agent, name) for name in dir(self._agent) if not name.startswith("__")}
        self._constants: dict[str, Any] = {
            name: copy.deepcopy(value)
            for name, value in attributes.items()
            if isinstance(value, list | dict | set | np.ndarray)
        }

    def validate(self) -> None:
        name = type(self._agent).__name__
        self._refuse_unknown_places()
        if type(self._agent).__init__ is not object.__init__:
            raise SettingError(
                f"{name} has an __init__. Declare parameters as annotated class attributes instead.", "mind"
            )
        if not dataclasses.is_dataclass(self._agent.State) or "__dataclass_fields__" not in vars(self._agent.State):
            raise SettingError(f"{name}.State must be a dataclass.", "mind")
        try:
            pydantic.TypeAdapter(self._agent.State).dump_json(self._agent.State())
        except (TypeError, ValueError, pydantic.PydanticUserError) as error:
            reason = str(error).splitlines()[0]
            raise SettingError(
                f"{name}.State must be plain data, with a default for each field: {reason}", "mind"
            ) from None
        try:
            self._agent.validate()
        except ValueError as error:
            raise SettingError(f"{name}: {error}", "mind") from None

    def start(self, motion: Floats, random: Random) -> list[Memory]:
        return [Memory(self._agent.State()) for _ in motion]

    def step(self, state: list[Memory], step: Step) -> None:
        intent = step.intent = Intent.none(len(state))
        for row, memory in enumerate(state):
            me = Me(self, step, row)
            try:
                self._agent.step(memory.own, me)
                self._refuse_hidden_state(memory.own)
            except USER_FAILURES as error:
                raise StepError(f"'{step.name(row)}' failed at {step.t:g} s: {describe(error)}") from error
            step.on_progress()
            overran = me._spent_ns > self.budget_ns
            if overran:
                step.send(row, OVERRUN, {"budget": to_seconds(self.budget_ns), "spent": to_seconds(me._spent_ns)})
            if me._commands or not overran:
                memory.commands = me._commands
                memory.commanded_ns = step.t_ns
            elif step.t_ns - memory.commanded_ns > to_ns(self._agent.command_lifetime):
                memory.commands = {}
            for name, values in memory.commands.items():
                getattr(intent, name)[row, : len(values)] = values

    def _refuse_unknown_places(self) -> None:
        context = {"places": self.scenario.world.places}
        try:
            parameters_of(type(self._agent)).model_validate(self.settings.params, context=context)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise SettingError(first["msg"].removeprefix("Value error, "), "params", *first["loc"]) from None

    def _refuse_hidden_state(self, state: Any) -> None:
        if undeclared := getattr(state, "__dict__", {}).keys() - state.__dataclass_fields__.keys():
            raise AttributeError(f"state.{min(undeclared)} is not a field of State: declare it there")
        for name, original in self._constants.items():
            value = getattr(self._agent, name)
            is_unchanged = np.array_equal(value, original) if isinstance(value, np.ndarray) else value == original
            if not is_unchanged:
                raise AttributeError(f"self.{name} was changed: keep what changes in the State dataclass")
