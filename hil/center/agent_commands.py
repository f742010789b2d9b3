"""Turns an operator's commands to agents and devices into orders for the hosts.

Each method returns the time at which its command takes effect, or raises `InputError` with the reason for a refusal.
"""

from typing import Any

from pydantic import JsonValue

from hil.center.conductor import Conductor
from hil.center.run_plan import RunPlan
from hil.config.faults import parse_fault, refuse_if_dangerous
from hil.core.errors import InputError, suggest
from hil.core.messages import COMMAND, CONTROL, DOOR, Message, to_json
from hil.core.orders import Action
from hil.core.scenario import Entry
from hil.core.time import next_multiple, to_ns, to_seconds
from hil.wire.operator_protocol import Request
from hil.wire.topics import CENTER

Goal = tuple[float, ...] | str | None


class AgentCommands:
    def __init__(self, plan: RunPlan, conductor: Conductor) -> None:
        self._plan = plan
        self._scenario = plan.scenario
        self._conductor = conductor
        self._everyone = range(len(plan.scenario.names))
        self._attached = {name: plan.scenario.select(name).start for name in plan.bench.devices}
        """For each entry with devices, the number of its first agent."""

    def arm(self, agent: str | None) -> int:
        return self._order_with_proof("arm", self._with_devices(agent))

    def require_armed(self, agent: str | None) -> None:
        """Call it once the hosts have confirmed the order to arm."""
        agents = self._with_devices(agent)
        for device in self._conductor.hosts.devices():
            if self._attached[device.agent] in agents and device.actuator and not device.armed:
                cause = device.problem or device.fault or "the order came too late"
                raise InputError(f"'{device.agent}' stays disarmed: {cause}.")

    def disarm(self, agent: str | None) -> int:
        return self._order("disarm", self._with_devices(agent), self._time_for_devices())

    def place(self, agent: str | None, pose: Goal) -> int:
        if agent is None or not isinstance(pose, tuple) or len(pose) != 3:
            raise InputError("give an agent, and its x, y and heading.")
        agents = self._with_devices(agent)
        entry = self._scenario.entry_of(agents.start)
        if not (entry.is_real_body and entry.names == (entry.id,)):
            raise InputError(f"'{agent}' is not a real body that moves.")
        if any(device.armed for device in self._conductor.hosts.devices() if device.agent == entry.id):
            raise InputError(f"'{agent}' is armed. Disarm it first.")
        return self._order_with_proof("place", agents, goal=pose)

    def send(self, subject: str | None, body: JsonValue, to: str | None, at_ns: int) -> int:
        """Every host gets the order, because any of them may step an agent that hears the subject."""
        if subject is None or subject in (COMMAND, CONTROL, DOOR):
            raise InputError(f"give a subject, other than '{COMMAND}', '{CONTROL}' and '{DOOR}', which are reserved.")
        if to is not None:
            self._scenario.select(to)  # It raises for an unknown name.
        try:
            text = to_json(body)
        except ValueError as error:
            raise InputError(f"{error}.") from None
        message = Message(subject, CENTER, max(at_ns - 1, 0), self._conductor.orders.next_number, text, to)
        return self._order("send", self._everyone, at_ns, message=message)

    def inject(self, text: str, at_ns: int) -> int:
        """Every host gets the order, because a fault on a message acts where the message is received."""
        fault = parse_fault(self._plan.bench.devices, text, self._scenario, at_ns, self._conductor.orders.next_number)
        refuse_if_dangerous(fault, self._scenario, self._plan.fake)
        self._order("inject", self._everyone, at_ns, fault=fault)
        return fault.start_ns

    def direct(self, agent: str, request: Request, at_ns: int) -> int:
        """Carry out a command that names one agent or entry."""
        agents = self._scenario.select(agent)
        entry = self._scenario.entry_of(agents.start)
        if entry.id in self._plan.bench.file.outside:
            raise InputError(f"'{agent}' is an outside program, which does not obey `{request.command}`.")
        match request.command:
            case "period":
                return self._order("period", agents, at_ns, period_ns=_checked_period_ns(agent, entry, request.period))
            case "go_to":
                return self._order("go_to", agents, at_ns, goal=self._goal(agent, entry, request.goal))
            case "step":
                if entry.real:
                    raise InputError(f"'{agent}' is a device, which cannot be stepped.")
                step_ns = next_multiple(at_ns, self._conductor.orders.period_ns(agents.start))
                self._order("resume", agents, step_ns)
                self._order("pause", agents, step_ns + 1)
                return step_ns
            case "pause" | "resume" | "stop" as action:
                return self._order(action, agents, at_ns)
        raise InputError(f"{request.command} applies to the whole run, not to an agent.")

    def _goal(self, agent: str, entry: Entry, goal: Goal) -> tuple[float, ...]:
        places = self._scenario.world.places
        if entry.id not in self._plan.taking_goals:
            raise InputError(f"'{agent}' is a {entry.kind}, which cannot be sent anywhere.")
        if isinstance(goal, tuple):
            return goal
        if goal not in places:
            raise InputError(f"there is no place '{goal}'. {suggest(goal, places)}")
        return places[goal]

    def _with_devices(self, agent: str | None) -> range:
        agents = self._everyone if agent is None else self._scenario.select(agent)
        if not any(first in agents for first in self._attached.values()):
            raise InputError("this run has no devices." if agent is None else f"'{agent}' is not a device.")
        return agents

    def _time_for_devices(self) -> int:
        """Paced devices obey at once. In lockstep, time that has been granted is never taken back."""
        scheduler = self._conductor.scheduler
        return scheduler.schedule.until_ns + 1 if scheduler.is_lockstep else self._conductor.now_ns

    def _order_with_proof(self, action: Action, agents: range, **details: Any) -> int:
        prover = self._conductor.hosts.prover
        proofs = {name: prover.prove(name) for name, first in self._attached.items() if first in agents}
        return self._order(action, agents, self._time_for_devices(), proofs=proofs, **details)

    def _order(self, action: Action, agents: range, at_ns: int, **details: Any) -> int:
        self._conductor.order(action, agents, at_ns, **details)
        return at_ns


def _checked_period_ns(agent: str, entry: Entry, period: float | None) -> int:
    shortest_ns, longest_ns = entry.period_bounds_ns
    if period is None or not shortest_ns <= to_ns(period) <= longest_ns:
        bounds = f"{to_seconds(shortest_ns):g} and {to_seconds(longest_ns):g} s"
        raise InputError(f"the period of '{agent}' must lie between {bounds}.")
    return to_ns(period)
