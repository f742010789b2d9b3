"""Parcel delivery: a customer orders, a dispatcher picks the courier, and the courier carries the parcel."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from hil.core.agent import Agent, Me
from hil.core.settings import Duration, Name, Place, Positive, Settings
from hil.models.minds import StateMachine
from hil.models.services.arrival import stands_at
from hil.models.services.protocol import CourierReport, Delivery, Detections, Location, is_time_to_repeat, read

_REPORT_TIMEOUT = 3.0  # seconds without a report, after which a courier gets no new order


class Order(Settings):
    time: Duration = 0.0
    pickup: Place
    dropoff: Place


class Customer(Agent):
    """Places each order at its time."""

    hears = (Delivery.subject,)
    dispatcher: Name
    orders: tuple[Order, ...]

    @dataclass
    class State:
        answered: list[str] = field(default_factory=list)

    def step(self, state: State, me: Me) -> None:
        state.answered += [update.id for sender, update in read(me, Delivery) if sender == self.dispatcher]
        if not is_time_to_repeat(me):
            return
        for number, order in enumerate(self.orders):
            name = f"{me.id}/{number}"
            if order.time <= me.t and name not in state.answered:
                pickup, dropoff = (tuple(me.locate(place)) for place in (order.pickup, order.dropoff))
                Delivery(id=name, status="requested", pickup=pickup, dropoff=dropoff).send(me, self.dispatcher)


@dataclass
class Job:
    id: str
    pickup: Location
    dropoff: Location

    def give_to(self, courier: str, me: Me) -> None:
        Delivery(id=self.id, status="assigned", pickup=self.pickup, dropoff=self.dropoff).send(me, courier)


def accept_order(order: Delivery, customer: str, accepted: list[str], queue: list[Job], me: Me) -> None:
    if order.pickup and order.dropoff and order.id not in accepted:
        accepted.append(order.id)
        queue.append(Job(order.id, order.pickup, order.dropoff))
    Delivery(id=order.id, status="accepted" if order.id in accepted else "refused").send(me, customer)


class Dispatcher(Agent):
    """Gives each order, the oldest first, to the free courier that cameras last saw nearest to the parcel."""

    hears = (Delivery.subject, CourierReport.subject, Detections.subject)

    @dataclass
    class State:
        accepted: list[str] = field(default_factory=list)
        queue: list[Job] = field(default_factory=list)
        jobs: dict[str, Job] = field(default_factory=dict)
        """The present job of each courier."""
        free_at: dict[str, float] = field(default_factory=dict)
        """When each courier last said that it was free."""
        seen: dict[str, tuple[float, float]] = field(default_factory=dict)

    def step(self, state: State, me: Me) -> None:
        for _, detections in read(me, Detections):
            state.seen |= {body.id: (body.x, body.y) for body in detections.objects}
        for sender, update in read(me, Delivery):
            if update.status == "requested":
                accept_order(update, sender, state.accepted, state.queue, me)
            elif update.status == "completed" and sender in state.jobs and state.jobs[sender].id == update.id:
                del state.jobs[sender]
        for courier, report in read(me, CourierReport):
            state.free_at[courier] = me.t if report.free else -_REPORT_TIMEOUT
            if report.free and courier in state.jobs:  # Either the assignment or the `completed` message was lost.
                state.jobs[courier].give_to(courier, me)
        self._assign(state, me)

    def _assign(self, state: State, me: Me) -> None:
        free = sorted(
            name for name, t in state.free_at.items() if me.t - t < _REPORT_TIMEOUT and name not in state.jobs
        )
        while free and state.queue:
            job = state.queue.pop(0)
            distances = {name: math.dist(state.seen[name], job.pickup[:2]) for name in free if name in state.seen}
            courier = min(distances, key=distances.__getitem__, default=free[0])
            me.log("assignment", order=job.id, courier=courier, distances=distances)
            free.remove(courier)
            state.jobs[courier] = job
            job.give_to(courier, me)


class Courier(StateMachine):
    """Carries one parcel at a time, and returns to its starting position when it has no job."""

    hears = (Delivery.subject,)
    transitions: ClassVar = {
        "idle": ("fetching",),
        "fetching": ("loading",),
        "loading": ("carrying",),
        "carrying": ("unloading",),
        "unloading": ("idle",),
    }
    dispatcher: Name
    handling: Duration = 2.0
    reach: Positive = 0.5

    @dataclass
    class State(StateMachine.State):
        home: Location | None = None
        job: str | None = None
        pickup: Location = (0.0, 0.0, 0.0)
        dropoff: Location = (0.0, 0.0, 0.0)
        completed: list[str] = field(default_factory=list)

    def step(self, state: State, me: Me) -> None:  # type: ignore[override]
        for sender, update in read(me, Delivery):
            if sender != self.dispatcher or update.status != "assigned":
                continue
            if update.id in state.completed:
                Delivery(id=update.id, status="completed").send(me, sender)
            elif state.job is None and update.pickup and update.dropoff:
                state.job = update.id
                state.pickup = update.pickup
                state.dropoff = update.dropoff
        if is_time_to_repeat(me):
            CourierReport(free=state.job is None).send(me, self.dispatcher)
        super().step(state, me)

    def idle(self, state: State, me: Me) -> str | None:
        state.home = state.home or tuple(me.position.tolist())
        me.go_to(state.home)
        return None if state.job is None else "fetching"

    def fetching(self, state: State, me: Me) -> str | None:
        me.go_to(state.pickup)
        return "loading" if stands_at(me, state.pickup, self.reach) else None

    def loading(self, state: State, me: Me) -> str | None:
        return "carrying" if me.t - state.since >= self.handling else None

    def carrying(self, state: State, me: Me) -> str | None:
        me.go_to(state.dropoff)
        return "unloading" if stands_at(me, state.dropoff, self.reach) else None

    def unloading(self, state: State, me: Me) -> str | None:
        if me.t - state.since < self.handling:
            return None
        assert state.job is not None
        Delivery(id=state.job, status="completed").send(me, self.dispatcher)
        state.completed.append(state.job)
        state.job = None
        return "idle"
