"""Agents of one entry on one host, stepped together.

A step is free of I/O: messages received -> tracks -> estimate of neighbours -> sensors -> mind -> body -> messages out.
Its result does not depend on how the entry's agents are divided between populations.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hil.core import digest
from hil.core.arrays import Flags, Floats, Ints, join, take
from hil.core.checkpoint import SavedPopulation, part_names
from hil.core.entering import may_enter
from hil.core.errors import StepError
from hil.core.estimation.perception import Perception
from hil.core.estimation.zone_filter import REVIEW_INTERVAL_NS
from hil.core.faults import Fault
from hil.core.geometry.terrain import Terrain
from hil.core.messages import (
    COLUMNS,
    ENTER,
    HEADING,
    NO_PLANS,
    NOBODY,
    VX,
    VZ,
    Decision,
    Frame,
    Message,
    Source,
    Z,
)
from hil.core.model import build_models
from hil.core.random import Random, agent_keys
from hil.core.scenario import Entry, Scenario
from hil.core.step import Intent, Members, Step
from hil.core.time import NEVER, next_multiple, to_seconds
from hil.core.user_code.failures import USER_FAILURES, blaming_user_code, describe

_MOST_UNREAD = 10_000  # messages that a paused population keeps


@dataclass(slots=True)
class Output:
    """What one step sends."""

    frames: list[Frame] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)


class Population:
    def __init__(self, scenario: Scenario, entry: Entry, agents: Ints, terrain: Terrain, faults: list[Fault]) -> None:
        self.entry = entry
        self.period_ns = entry.period_ns
        self.next_ns = 0
        self.paused = False
        self.agent_steps = 0
        self.goals: dict[int, tuple[float, ...]] = {}
        """By agent, a goal from the operator. The agent's next step treats the goal as if its mind had given it."""
        self.after_models: Callable[[Step], None] | None = None
        """A rerun can put recorded motion in place of the simulated one."""
        self.perception = Perception(scenario, entry, terrain, faults)
        self._scenario = scenario
        self._models = build_models(entry, scenario, terrain)
        self._last_ns: int | None = None
        self._stopping = False
        self._retired: dict[int, int] = {}
        self._measured: list[Message] = []
        self._enters_ns = entry.enters_ns.copy()
        at_once = entry.enters_ns[agents - entry.first] == 0
        self._waiting = agents[~at_once]
        self._members, self._states = self._create(agents[at_once], 0)

    def save(self, t_ns: int) -> SavedPopulation:
        """The state before the step at `t_ns`. The result shares arrays with the population, so encode it at once."""
        known = self.perception.known
        return SavedPopulation(
            members=self._members,
            states=dict(zip(part_names(self.entry), self._states, strict=True)),
            waiting=self._waiting,
            retired=self._retired,
            enters_ns=self._enters_ns,
            knowledge=replace(known, arrived=[arrival for arrival in known.arrived if arrival[1].sent_ns < t_ns]),
            goals=self.goals,
            period_ns=self.period_ns,
            last_ns=self._last_ns,
            next_ns=self.next_ns,
            paused=self.paused,
            stopping=self._stopping,
        )

    def restore(self, saved: SavedPopulation) -> None:
        self._members = saved.members
        self._waiting = saved.waiting
        self._retired = saved.retired
        self._states = [saved.states[name] for name in part_names(self.entry)]
        self._enters_ns = saved.enters_ns
        self.perception.known = saved.knowledge
        self.goals = saved.goals
        self.period_ns = saved.period_ns
        self._last_ns = saved.last_ns
        self.next_ns = saved.next_ns
        self.paused = saved.paused
        self._stopping = saved.stopping

    @property
    def agents(self) -> Ints:
        """The numbers of the agents that are in the world or are waiting to enter."""
        return np.union1d(self._members.agents, self._waiting)

    def hashes(self) -> dict[int, int]:
        """The hash so far of each agent that has been in the world."""
        return self._retired | dict(zip(self._members.agents.tolist(), self._members.hashes.tolist(), strict=True))

    def tick(self, t_ns: int, on_progress: Callable[[], None] = lambda: None) -> Output:
        """Do what is due at `t_ns`, a multiple of the period, and schedule the next tick."""
        self.next_ns = t_ns + self.period_ns
        if self.entry.heartbeat_ns is not None and self._is_asleep(t_ns, self.entry.heartbeat_ns):
            return Output()
        body = self._models[-1]
        dt_ns = 0 if self._last_ns is None else t_ns - self._last_ns
        view = (t_ns - dt_ns if body.synchronous else t_ns, body.estimator)
        self._last_ns = t_ns
        inbox = self._inbox(t_ns)
        step = Step(t_ns, dt_ns, self.entry, self._members, self.perception, inbox, view, on_progress)
        estimate = self._locate_devices(step) if self.entry.is_real_body else None
        if self.paused:
            step.motion[:, VX:] = 0
        elif len(step.agents):
            self._run_models(step)
            if self.after_models is not None:
                self.after_models(step)
        if self.entry.is_driven:
            self.perception.known.own_pose.add_commands((message for _, message in step.outbox), step.t)
        self._measured = step.measured()
        output = Output([], self._measured + step.sums, step.decisions)
        for row, message in step.outbox:
            self._members.hashes[row] = digest.absorb_message(self._members.hashes[row], message)
            output.messages.append(message)
        gone = self._retire(step)
        if len(self._waiting):
            self._note_requests_to_enter(step)
        plans = step.plans if step.leaving is None or not len(step.plans) else step.plans[~step.leaving]
        if len(self._waiting) and not self.paused and self._admit(step):
            plans = self._with_newcomers(plans, np.isin(self._members.agents, step.agents))
        if self.entry.moves:
            output.frames = self._frames(t_ns, plans, gone)
        if estimate is not None:
            output.frames = [_as_estimate(frame, step.agents, *estimate) for frame in output.frames]
        if self.entry.sight is not None and step.is_due(REVIEW_INTERVAL_NS):
            # A latecomer looks far for robots that could reach its starting point.
            self.perception.follow(t_ns, None if len(self._waiting) else self._members.motion, self.period_ns)
        if not len(self._members.agents) and not len(self._waiting):
            self.next_ns = NEVER
        return output

    def skip(self, to_ns: int) -> list[Message]:
        """Skip the ticks before `to_ns`.

        Returns this population's last measures again for each skipped tick, because other hosts may send their parts.
        """
        missed = range(self.next_ns, to_ns, self.period_ns)
        self.next_ns = to_ns
        if len(self._members) + len(self._waiting) + len(self._retired) == len(self.entry.names):
            return []
        return [replace(message, stamp_ns=t_ns) for t_ns in missed for message in self._measured]

    def set_period(self, period_ns: int, from_ns: int) -> None:
        self.period_ns = period_ns
        if self.next_ns != NEVER:
            self.next_ns = next_multiple(from_ns, period_ns)

    def stop(self) -> None:
        """Take every member out of the world at the next tick."""
        self.paused = self._stopping = True
        self._waiting = NOBODY

    def split(self, agents: range) -> "Population":
        """Move these agents into a population of their own, so that orders can apply to them separately."""
        shared = (self._scenario, self.entry, self._models, self.perception.terrain, self.perception.faults)
        other = copy.deepcopy(self, {id(thing): thing for thing in shared})
        other._retired = {}
        other.agent_steps = 0
        for population, wanted in ((other, True), (self, False)):
            population._keep(np.isin(population._members.agents, agents) == wanted)
            population._waiting = population._waiting[np.isin(population._waiting, agents) == wanted]
        return other

    def _is_asleep(self, t_ns: int, heartbeat_ns: int) -> bool:
        if self._last_ns is None or self._stopping:
            return False
        if self.perception.known.unread and not self.paused:
            return False
        heartbeat_is_due = t_ns + self.period_ns > self._last_ns + heartbeat_ns
        return not heartbeat_is_due and not self.perception.has_news(t_ns)

    def _inbox(self, t_ns: int) -> list[Message]:
        """A paused population keeps its messages for its next step. Its real sensors' readings would be outdated."""
        inbox = self.perception.advance(t_ns)
        known = self.perception.known
        if self.paused:
            known.unread += (message for message in inbox if message.subject not in self.entry.real_sensors)
            del known.unread[:-_MOST_UNREAD]
        elif known.unread:
            inbox = known.unread + inbox
            known.unread = []
        return inbox

    def _locate_devices(self, step: Step) -> tuple[Source, int, Ints]:
        """Set the motion of real bodies from their readings.

        Returns the source of the poses, their age, and the rows that are in the world.
        """
        tracks = self.perception.tracks
        estimator = self.entry.own_pose_estimator
        known, motion, stale = tracks.estimate(step.t_ns, estimator, step.agents, is_chosen=True)
        rows = step.agents.searchsorted(known)
        step.motion[rows] = motion
        if self._scenario.world.shafts:
            # After a ride in a lift, a filtered height could lie just below the floor, in the walls of the one beneath.
            for row, agent in zip(rows.tolist(), known.tolist(), strict=True):
                reading, _ = tracks.latest_state(agent)
                if not reading[VZ]:
                    step.motion[row, Z] = reading[Z]
        if self.entry.is_driven and len(known) and estimator == "adaptive":
            self.perception.known.own_pose.improve(step.motion[0], tracks, self.entry, step.t_ns)
        step.pose_is_stale = not len(known) or any(stale.tolist())
        age_ns = step.t_ns - min(map(tracks.latest_ns, known.tolist()), default=0)
        # A single device is in the world before its first reading. A member of a sensed crowd is not.
        is_one_device = self.entry.names == (self.entry.id,)
        return (
            Source.STALE if step.pose_is_stale else Source.EXTRAPOLATED,
            age_ns,
            np.arange(len(step.agents)) if is_one_device else rows,
        )

    def _run_models(self, step: Step) -> None:
        try:
            for model, state in zip(self._models, self._states, strict=True):
                if self.goals and ("goal" in model.obeys or model is self._models[-1]):
                    self._pass_on_goals(step)
                model.step(state, step)
            for review in step.reviews:
                review(self._states)
        except StepError:
            raise
        except USER_FAILURES as error:
            raise StepError(f"'{self.entry.id}' failed at {step.t:g} s: {describe(error)}") from error
        self.agent_steps += len(step.agents)

    def _pass_on_goals(self, step: Step) -> None:
        step.intent = step.intent or Intent.none(len(step.agents))
        for row, agent in enumerate(step.agents.tolist()):
            if goal := self.goals.pop(agent, None):
                step.intent.goal[row] = (*goal, np.nan)[:3]

    def _create(self, agents: Ints, t_ns: int) -> tuple[Members, list[Any]]:
        indices = agents - self.entry.first
        motion = np.zeros((len(agents), COLUMNS))
        motion[:, : HEADING + 1] = self.entry.starts[indices]
        keys = agent_keys(self._scenario.seed, (self.entry.names[index] for index in indices))
        with blaming_user_code(StepError, f"'{self.entry.id}' failed at {to_seconds(t_ns):g} s: "):
            states = [model.start(motion, Random(keys, t_ns)) for model in self._models]
        zones = self._scenario.world.zone_of(motion)
        return Members(agents, motion, keys, np.zeros_like(keys), np.zeros_like(agents), zones), states

    def _note_requests_to_enter(self, step: Step) -> None:
        """An agent that enters on request is due from the first `enter` message to that agent or to its entry."""
        for to in {message.to for message in step.inbox if message.subject == ENTER and message.to}:
            if to == self.entry.id:
                asked = self._enters_ns
            else:
                index = self._scenario.numbers[to] - self.entry.first
                asked = self._enters_ns[index : index + 1]
            asked[asked == NEVER] = step.t_ns

    def _admit(self, step: Step) -> bool:
        """Add the agents that are due and whose starting points are free. Returns whether there were any."""
        entry = self.entry
        due = self._waiting[self._enters_ns[self._waiting - entry.first] <= step.t_ns]
        if entry.moves and len(due) and self._models[-1].waits_for_room:
            due = due[[may_enter(agent, self._enters_ns[agent - entry.first], step, self._scenario) for agent in due]]
        if not len(due):
            return False
        self._waiting = np.setdiff1d(self._waiting, due)
        members, states = self._create(due, step.t_ns)
        order = np.argsort(np.concatenate([self._members.agents, due]))
        self._members = take(join([self._members, members]), order)
        self._states = [take(join(pair), order) for pair in zip(self._states, states, strict=True)]
        return True

    def _with_newcomers(self, plans: Floats, was_here: Flags) -> Floats:
        """Give each new member a plan to stand still. To a receiver, that means the same as no plan."""
        if not len(plans):
            return NO_PLANS
        everyone = np.repeat(plans[:1], len(was_here), axis=0)
        everyone[:, :, 1:] = self._members.motion[:, None, :HEADING]
        everyone[was_here] = plans
        return everyone

    def _retire(self, step: Step) -> Members | None:
        """Remove the members that leave in this step, and return them."""
        if self._stopping:
            step.leave(np.ones(len(self._members), np.bool_))
        elif self.entry.stays_ns is not None:
            step.leave(self._enters_ns[step.agents - self.entry.first] + self.entry.stays_ns <= step.t_ns)
        if step.leaving is None or not step.leaving.any():
            return None
        gone = take(self._members, np.flatnonzero(step.leaving))
        self._retired.update(zip(gone.agents.tolist(), gone.hashes.tolist(), strict=True))
        self._keep(~step.leaving)
        return gone

    def _keep(self, staying: Flags) -> None:
        rows = np.flatnonzero(staying)
        self._members = take(self._members, rows)
        self._states = [take(state, rows) for state in self._states]

    def _frames(self, t_ns: int, plans: Floats, gone: Members | None) -> list[Frame]:
        members = self._members
        world = self._scenario.world
        row = digest.absorb_motion(members.hashes, members.motion, t_ns)
        if row >= 0:
            name = self._scenario.names[members.agents[row]]
            raise StepError(f"'{name}' failed at {to_seconds(t_ns):g} s: its motion is NaN or infinite")
        number = self.entry.number
        if not world.zones:
            left = NOBODY if gone is None else gone.agents
            frame = Frame(number, 0, t_ns, self.period_ns, members.agents, members.motion.copy(), plans, left)
            return [frame] if len(members.agents) or len(left) else []
        before = members.zones
        members.zones = world.zone_of(members.motion)
        frames = []
        for zone in range(len(world.zone_names)):
            here = members.zones == zone
            left = members.agents[(before == zone) & ~here]
            if gone is not None:
                left = np.union1d(left, gone.agents[gone.zones == zone])
            if len(left) or here.any():
                rows = (members.agents[here], members.motion[here], plans[here] if len(plans) else plans)
                frames.append(Frame(number, zone, t_ns, self.period_ns, *rows, left))
        return frames


def _as_estimate(frame: Frame, members: Ints, source: Source, age_ns: int, present: Ints) -> Frame:
    frame.source = source  # Nobody has received it yet.
    frame.age_ns = age_ns
    if len(present) == len(members):
        return frame
    rows = np.isin(frame.agents, members[present])
    plans = frame.plans[rows] if len(frame.plans) else frame.plans
    return replace(frame, agents=frame.agents[rows], motion=frame.motion[rows], plans=plans)
