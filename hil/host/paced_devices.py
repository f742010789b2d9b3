"""The paced loop of a host that holds devices. It does nothing else, so that no crowd or display can delay a stop."""

import asyncio
import time
from typing import Any

from hil.core.errors import DeviceAbsent, InputError
from hil.core.messages import Frame, Message
from hil.core.orders import OWNER_ACTIONS, Order
from hil.core.time import SECOND, to_seconds
from hil.core.user_code.failures import blaming_user_code
from hil.hardware import calls
from hil.hardware.agent_devices import Notice
from hil.hardware.driver import Packet
from hil.hardware.links import LinkEvent
from hil.host.attached_devices import DEVICE_TICK, AttachedDevices
from hil.host.connection import CenterConnection
from hil.host.device_links import DeviceLinks
from hil.host.exchange import Exchange, controller_exchange
from hil.host.priority import use_realtime_priority
from hil.host.timing import percentile_99
from hil.host.work import Work
from hil.wire.arming import Verifier
from hil.wire.broker import Broker
from hil.wire.codec import Origin
from hil.wire.host_protocol import DeviceStatus

_CENTER_TIMEOUT = 0.25
_ORDER_TIMEOUT_NS = SECOND // 2  # An order to arm or to place that was held up for longer is not carried out.
_LONGEST_COAST = 1.5  # seconds
_LONGEST_FINAL_LAG = 1.0  # seconds; a run that ends before the timeout must not hide a program that has hung


class PacedDevices(Work):
    def __init__(self, connection: CenterConnection, broker: Broker) -> None:
        self._connection = connection
        self._devices = AttachedDevices(connection, self)
        self._host = self._devices.host
        self._links = DeviceLinks(broker, self._devices.links, self._on_link_event)
        self._verifier = Verifier(connection.assignment.arming)
        self._exchanges: dict[int, Exchange] = {}
        """With the user's programs, by the number of the device."""
        self._lateness: list[float] = []
        self._missed_ticks = 0
        self._busy_seconds = 0.0
        self._is_open = True

    async def prepare(self) -> None:
        for name in self._connection.assignment.devices:
            try:
                with blaming_user_code(InputError):
                    await self._attach(name)
            except InputError as error:
                error_type = DeviceAbsent if isinstance(error, DeviceAbsent) else InputError
                raise error_type(f"device '{name}': {error}") from None
        began = time.monotonic()
        while not self._devices.are_ready(waited=time.monotonic() - began):
            self.decide()
            self._links.raise_failure_of_fakes()
            await asyncio.sleep(DEVICE_TICK)
        await self._links.wait_for_guard()

    async def run(self) -> None:
        use_realtime_priority()
        connection = self._connection
        deadline = time.monotonic()
        connection.make_timing_report_due()  # However short the run, its judge must learn which poses are odometry.
        while (t_ns := self.t_ns()) < connection.schedule.end_ns:
            started = time.monotonic()
            self.decide()
            self._links.update_guard(started)
            if t_ns >= 0:
                self._tick()
                connection.progress_ns = max(connection.progress_ns, t_ns)
                connection.report_timing(t_ns, self._measure)
                self._links.drive_fakes(self._host, to_seconds(t_ns))
            self._lateness.append(started - deadline)
            self._busy_seconds += time.monotonic() - started
            skipped = int((time.monotonic() - deadline) / DEVICE_TICK)
            self._missed_ticks += skipped
            deadline += (skipped + 1) * DEVICE_TICK
            await asyncio.sleep(deadline - time.monotonic())
        await self._wait_for_standstill()
        for exchange in self._exchanges.values():
            exchange.refuse_lag(to_seconds(t_ns), _LONGEST_FINAL_LAG)

    def finish(self, is_leaving: bool) -> None:
        t_ns = max(self.t_ns(), 0)
        self._devices.shut_down()
        self._is_open = False
        self._links.close()
        self._devices.log_journal()
        for finding in self._host.findings(t_ns):
            self._devices.log_finding(finding)

    def on_data(self, stream: str, item: Frame | Message, origin: Origin) -> None:
        if self._is_open:
            self._devices.add_item(item)

    def is_genuine(self, order: Order) -> bool:
        """An order to arm or place an agent needs the center's proof, because anybody can publish a heartbeat."""
        if order.action not in OWNER_ACTIONS:
            return True
        return {agent.name for agent in self._devices.addressees(order)} <= set(self._verifier.accept(order.proofs))

    def on_order(self, order: Order) -> None:
        now = time.monotonic()
        is_late = self._connection.clock.to_center(time.monotonic_ns()) - order.wall_ns > _ORDER_TIMEOUT_NS
        if not self._is_open or (order.action in OWNER_ACTIONS and (is_late or self._hazard(now))):
            return
        for finding in self._devices.obey(order):
            self._devices.log_finding(finding)
        if order.action == "arm":
            self._links.update_guard(now)

    def on_center_heartbeat(self) -> None:
        center = self._connection.center
        if center is not None and (center.halted or center.orders or center.phase == "ended"):
            self.decide()

    def before_heartbeat(self) -> None:
        self._devices.log_journal()

    def heartbeat_fields(self) -> dict[str, Any]:
        statuses = self._devices.statuses(self._hazard(time.monotonic()))
        return {"devices": tuple(map(self._marked_if_awaited, range(len(statuses)), statuses))}

    def now(self) -> float:
        return time.monotonic()

    def t_ns(self) -> int:
        connection = self._connection
        return connection.sim_at(time.monotonic_ns()) if connection.clock.is_set else -1

    def decide(self, agent: str | None = None) -> None:
        center = self._connection.center
        now = time.monotonic()
        if self._is_open:
            is_paused = center is None or center.halted or center.phase != "running"
            congested = self._links.congested(now)
            self._devices.call(calls.Decide(agent, now, self.t_ns(), self._hazard(now), is_paused, congested))

    def send(self, output: Frame | Message | Notice) -> None:
        if isinstance(output, Notice):
            self._connection.log_event(self.t_ns(), *output)
        else:
            self._connection.send(output)

    def on_written(self, device: int, packet: Packet) -> None:
        if (exchange := self._exchanges.get(device)) is not None:
            step = self._host.devices[device].controller_step
            exchange.add_step(step, [packet], time.monotonic(), to_seconds(max(self.t_ns(), 0)))

    async def _attach(self, name: str) -> None:
        assignment = self._connection.assignment
        entry = assignment.scenario.entry_of(assignment.scenario.select(name).start)
        world = assignment.scenario.world
        settings = [
            await self._links.serve_fake(entry, world, each) if self._devices.is_faked(each) else each
            for each in self._devices.settings_of(name)
        ]
        for device in self._devices.attach(name, settings, time.time()).devices:
            if device.settings.is_program():
                self._exchanges[device.number] = controller_exchange(name, device.driver, assignment.timeouts)
            await self._links.open(device)

    async def _wait_for_standstill(self) -> None:
        deadline = time.monotonic() + _LONGEST_COAST
        while not self._connection.assignment.fake:
            now = time.monotonic()
            moving = [name for name, agent in self._host.agents.items() if agent.has_yet_to_stand(now)]
            if not moving or now > deadline:
                for name in moving:
                    self.send(Notice("warning", f"'{name}' is still moving {_LONGEST_COAST:g} s after its stop"))
                return
            self._devices.call(calls.Decide(None, now, self.t_ns(), None, is_paused=True))
            self._links.update_guard(now)
            await asyncio.sleep(DEVICE_TICK)

    def _on_link_event(self, device: int, event: LinkEvent, at: float) -> None:
        if not self._is_open:
            return
        exchange = self._exchanges.get(device)
        if exchange is None or not isinstance(event, Packet) or event.retained or exchange.is_new_answer(event, at):
            t_ns = self.t_ns()
            self._devices.receive(calls.Receive(device, at, time.monotonic(), t_ns, self._clock_runs(t_ns)), event)

    def _tick(self) -> None:
        now = time.monotonic()
        t_ns = self.t_ns()
        self._devices.tick(calls.Tick(now, t_ns, self._clock_runs(t_ns)))
        for device, exchange in self._exchanges.items():
            for packet in exchange.packets_to_repeat(now):
                self._devices.links[device].write(packet)
            exchange.refuse_lag(to_seconds(t_ns), self._connection.assignment.timeouts.answer)

    def _hazard(self, now: float) -> str | None:
        """A hazard for all devices of this host."""
        is_center_silent = self._connection.center_silence() > _CENTER_TIMEOUT
        return self._links.hazard(now) or ("the center could not be heard" if is_center_silent else None)

    def _clock_runs(self, t_ns: int) -> bool:
        """False before the start, and while the run is paused."""
        return t_ns >= 0 and t_ns != self._connection.schedule.until_ns

    def _marked_if_awaited(self, device: int, status: DeviceStatus) -> DeviceStatus:
        exchange = self._exchanges.get(device)
        own = self._host.devices[device]
        # While the clock stands at the start, only step 0 can be answered.
        is_awaited = exchange is not None and not (exchange.has_answered or own.is_unplugged or own.driver.first_step)
        return status.model_copy(update={"is_awaited": True}) if is_awaited else status

    def _measure(self, seconds: float) -> dict[str, Any]:
        fields = {
            "ticks": len(self._lateness),
            "missed_ticks": self._missed_ticks,
            "utilisation": self._busy_seconds / seconds,
            "lateness": percentile_99(self._lateness),
        }
        self._lateness = []
        self._missed_ticks = 0
        self._busy_seconds = 0.0
        self._devices.count_readings(seconds)
        return fields | self.heartbeat_fields()
