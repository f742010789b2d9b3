"""The lockstep loop of the devices: each driver, its gate and its fake, on a memory link in simulated time.

The devices step as a population does. The step at t sees what is stamped before t, and its output counts as sent at t.
Within a step, every byte, tick and command happens at its own time, on a simulated clock.

A step ends 1 ms before each multiple of 10 ms. So a mind that steps at such a multiple has the latest readings.
"""

import asyncio
import contextlib
import functools
import time

from hil.core.errors import InputError, ProgramFailed
from hil.core.findings import Finding
from hil.core.messages import Frame, Message
from hil.core.orders import Order
from hil.core.time import MILLISECOND, to_ns, to_seconds
from hil.core.user_code.failures import blaming_user_code
from hil.hardware import calls
from hil.hardware.agent_devices import AgentDevices, Notice
from hil.hardware.device import Device
from hil.hardware.driver import Packet
from hil.hardware.emulation.ground_truth import GroundTruth
from hil.hardware.links import Link, LinkEvent, Listener, Opened
from hil.hardware.links.fake_end import FAKE_TICK, AgentFakes, FakeEnd
from hil.hardware.links.memory import MemoryNetwork, SimulatedClock
from hil.hardware.links.types import link_type
from hil.host.attached_devices import DEVICE_TICK, AttachedDevices
from hil.host.connection import CenterConnection
from hil.host.exchange import AwaitedProgram, controller_exchange
from hil.wire.broker import Broker
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import DeviceStatus

_STEP_NS = 10 * MILLISECOND
_FIRST_STEP_NS = _STEP_NS - MILLISECOND
_START_DATE = 1_735_732_800.0  # 2025-01-01 12:00 UTC. The present date would make each run's bytes differ.


class _ControllerLink(Link):
    """The link to a program. The loop itself sends each step on it, and awaits the answer."""

    def __init__(self, program: AwaitedProgram) -> None:
        self.name = program.link.name
        self.program = program
        self.steps: dict[int, list[Packet]] = {}
        """The unsent packets, by the number of their step."""

    def open(self, listener: Listener) -> None:
        listener(Opened(), 0.0)

    def write(self, packet: Packet) -> None:
        """`LockstepDevices.on_written` adds the packet to its step."""

    def close(self) -> None:
        self.program.link.close()


class LockstepDevices:
    def __init__(self, connection: CenterConnection, broker: Broker) -> None:
        """`broker` is the one on which the user's programs are."""
        self.next_ns = _FIRST_STEP_NS
        self._assignment = connection.assignment
        self._broker = broker
        self._clock = SimulatedClock()
        self._network = MemoryNetwork(self._clock)
        self._devices = AttachedDevices(connection, self)
        self._fakes: dict[str, AgentFakes] = {}
        self._truths: list[GroundTruth] = []
        self._controllers: dict[int, _ControllerLink] = {}
        """By the number of the device."""
        self._resources = contextlib.ExitStack()
        self._origin_ns: int | None = None
        """The time on the simulated clock at which the run starts."""
        self._inputs: list[Frame | Message] = []
        self._orders: list[Order] = []
        self._outputs: list[Frame | Message | Notice] = []
        self._findings: list[Finding] = []
        self._decided_at: dict[str | None, int] = {}
        self._counted_at = 0.0

    async def prepare(self) -> None:
        """Let the fakes boot and the drivers connect, in simulated time before the run's start. Then arm them."""
        clock = self._clock
        for name in self._assignment.devices:
            try:
                with blaming_user_code(InputError):
                    await self._attach(name)
            except InputError as error:
                raise InputError(f"device '{name}': {error}") from None
        await self._wait_for_programs()
        clock.call_every(to_ns(FAKE_TICK), self._tick_fakes)
        clock.call_every(to_ns(DEVICE_TICK), self._tick)
        while not self._devices.are_ready(waited=clock.now):
            clock.run_until(clock.now_ns + to_ns(DEVICE_TICK))
        self._origin_ns = clock.now_ns
        for name in self._assignment.devices:
            self._devices.call(calls.ApplyOrder(name, "arm", clock.now, 0))

    def deliver(self, item: Frame | Message) -> None:
        if self._devices.wants(item):
            self._inputs.append(item)

    def schedule(self, order: Order) -> None:
        self._orders.append(order)
        self._obey_due_orders()

    async def step(self) -> list[Frame | Message | Notice]:
        """Take the step at `next_ns`, and return its output."""
        assert self._origin_ns is not None
        due = [item for item in self._inputs if item.stamp_ns < self.next_ns]
        self._inputs = [item for item in self._inputs if item.stamp_ns >= self.next_ns]
        for item in sorted(due, key=_place_in_order):
            self._clock.run_until(self._origin_ns + item.stamp_ns)
            with contextlib.suppress(BadPacket):  # A mind can send anything on the subject of commands.
                self._devices.add_item(item)
        self._clock.run_until(self._origin_ns + self.next_ns)
        while asked := {device: link for device, link in self._controllers.items() if link.steps}:
            await self._exchange_one_step(asked)
        self.next_ns += _STEP_NS
        self._obey_due_orders()
        outputs = self._outputs
        self._outputs = []
        return outputs

    def finish(self, end_ns: int) -> None:
        with self._resources:
            self._devices.shut_down()
        self._devices.log_journal()
        lies = [truth.problem for truth in self._truths if truth.problem is not None]
        for finding in (*self._findings, *lies, *self._devices.host.findings(end_ns)):
            self._devices.log_finding(finding)

    def log_journal(self) -> None:
        self._devices.log_journal()

    def statuses(self) -> tuple[DeviceStatus, ...]:
        return self._devices.statuses()

    def count_readings(self) -> None:
        if seconds := self._clock.now - self._counted_at:
            self._devices.count_readings(seconds)
            self._counted_at = self._clock.now

    def now(self) -> float:
        return self._clock.now

    def t_ns(self) -> int:
        return -1 if self._origin_ns is None else self._clock.now_ns - self._origin_ns

    def decide(self, agent: str | None = None) -> None:
        t_ns = self.t_ns()
        self._decided_at[agent] = self._clock.now_ns
        self._devices.call(calls.Decide(agent, self._clock.now, t_ns, None, is_paused=t_ns < 0))

    def send(self, output: Frame | Message | Notice) -> None:
        self._outputs.append(output)
        if isinstance(output, Message):
            for truth in self._truths:
                truth.add_message(output)

    def on_written(self, device: int, packet: Packet) -> None:
        if (controller := self._controllers.get(device)) is None:
            return
        if (step := self._devices.host.devices[device].controller_step) < 0:
            controller.program.link.write(packet)
        else:
            controller.steps.setdefault(step, []).append(packet)

    async def _attach(self, name: str) -> None:
        agent = self._devices.attach(name, self._devices.settings_of(name), _START_DATE)
        fakes = self._fakes[name] = AgentFakes(agent.entry, self._assignment.scenario.world)
        for device in agent.devices:
            if self._devices.is_faked(device.settings):
                link = self._link_to_fake(agent, device, fakes)
            else:
                link = await self._link_to_program(agent, device)
            self._devices.links.append(link)
            self._resources.callback(link.close)
            link.open(functools.partial(self._on_link_event, device.number))

    def _link_to_fake(self, agent: AgentDevices, device: Device, fakes: AgentFakes) -> Link:
        end = FakeEnd(device.settings, fakes.start_pose(device.settings), _START_DATE, self._clock.now)
        self._resources.callback(end.fake.close)
        fakes.add(end)
        if device.settings.emulation() is not None:
            self._truths.append(GroundTruth(agent, end.fake))
        link, end.link = link_type(device.settings).memory_ends(self._network, device.driver, end.fake)
        end.link.open(end.on_event)
        return link

    async def _link_to_program(self, agent: AgentDevices, device: Device) -> Link:
        assert device.settings.is_program(), "the plan lets no real device into a lockstep run"
        link = link_type(device.settings, self._broker).link(device.driver)
        program = AwaitedProgram(link, controller_exchange(agent.name, device.driver, self._assignment.timeouts))
        await program.open()
        self._controllers[device.number] = _ControllerLink(program)
        return self._controllers[device.number]

    async def _exchange_one_step(self, controllers: dict[int, _ControllerLink]) -> None:
        """The programs work at the same time. Their answers take no simulated time, and count in a fixed order."""
        last_packets = []
        for controller in controllers.values():
            step = min(controller.steps)
            *others, last = packets = controller.steps.pop(step)
            controller.program.begin(step, packets)
            for packet in others:
                controller.program.link.write(packet)
            last_packets.append(last)
        # A step's last packet sets its program off. If that is a ROS clock, it sets off all the programs.
        for controller, packet in zip(controllers.values(), last_packets, strict=True):
            controller.program.link.write(packet)
        for device, controller in controllers.items():
            answer = await controller.program.answer()
            self._pass_on_retained(device)
            self._on_link_event(device, answer, self._clock.now)

    async def _wait_for_programs(self) -> None:
        """A link that can tell whether its program is there does so on the wall clock."""
        timeout = self._assignment.timeouts.first_answer
        deadline = time.monotonic() + timeout
        for number in self._controllers:
            while hazard := self._devices.host.devices[number].hazard(self._clock.now):
                if time.monotonic() > deadline:
                    name = self._devices.host.owners[number].name
                    raise ProgramFailed(f"the controller of '{name}' is not ready after {timeout:g} s: {hazard}")
                await asyncio.sleep(DEVICE_TICK)
                self._pass_on_retained(number)

    def _pass_on_retained(self, device: int) -> None:
        retained = self._controllers[device].program.retained
        while retained:
            self._on_link_event(device, retained.popleft(), self._clock.now)

    def _on_link_event(self, device: int, event: LinkEvent, at: float) -> None:
        t_ns = self.t_ns()
        self._devices.receive(calls.Receive(device, at, at, t_ns, t_ns >= 0, self.next_ns), event)

    def _tick_fakes(self) -> None:
        for fakes in self._fakes.values():
            for end in fakes.ends:
                end.tick(self._clock.now)

    def _tick(self) -> None:
        now = self._clock.now
        for name in self._fakes:
            if self._decided_at.get(name) != self._clock.now_ns:  # A command may have come at this very time.
                self.decide(name)
        if (t_ns := self.t_ns()) < 0:
            return
        self._devices.tick(calls.Tick(now, t_ns, True, self.next_ns))
        for name, fakes in self._fakes.items():
            fakes.update(self._devices.host.agents[name], to_seconds(t_ns), now)
        for truth in self._truths:
            truth.compare(to_seconds(t_ns), now)

    def _obey_due_orders(self) -> None:
        """The clock stands still between steps, so it makes no difference how early before a step this happens."""
        due = [order for order in self._orders if order.at_ns <= self.next_ns]
        for order in sorted(due, key=lambda order: (order.at_ns, order.number)):
            self._orders.remove(order)
            self._findings += self._devices.obey(order)


def _place_in_order(item: Frame | Message) -> tuple[int, bool, str, int]:
    """As a host sends them: a step's messages come before its frames."""
    if isinstance(item, Frame):
        return item.stamp_ns, True, "", item.entry
    return item.stamp_ns, False, item.sender, item.sequence
