"""Parcel delivery by robots that have no mind. The back end sends each to the pickup, and then to the drop-off."""

import math
from dataclasses import dataclass, field

from hil.core.agent import Agent, Me
from hil.core.settings import Duration
from hil.models.services.delivery import Job, accept_order
from hil.models.services.protocol import Delivery, GoTo, RobotStatus, read

_STATUS_TIMEOUT = 3.0  # seconds without a status, after which a robot gets no new job


@dataclass
class Errand:
    job: Job
    has_parcel: bool = False
    arrived: float | None = None

    def order(self) -> GoTo:
        if self.has_parcel:
            return GoTo(id=f"{self.job.id}/dropoff", target=self.job.dropoff)
        return GoTo(id=f"{self.job.id}/pickup", target=self.job.pickup)


class FleetDispatcher(Agent):
    """Gives each job, the oldest first, to the free robot that is nearest to the parcel."""

    hears = (Delivery.subject, RobotStatus.subject)
    handling: Duration = 2.0

    @dataclass
    class State:
        accepted: list[str] = field(default_factory=list)
        queue: list[Job] = field(default_factory=list)
        errands: dict[str, Errand] = field(default_factory=dict)
        """By robot."""
        ready: dict[str, tuple[float, float, float]] = field(default_factory=dict)
        """The time, x and y of the latest status of each robot that can move."""

    def step(self, state: State, me: Me) -> None:
        for customer, update in read(me, Delivery):
            if update.status == "requested":
                accept_order(update, customer, state.accepted, state.queue, me)
        for robot, status in read(me, RobotStatus):
            state.ready[robot] = (me.t, status.pose.x, status.pose.y)
            if status.activity == "stopped":
                del state.ready[robot]
            if robot in state.errands:
                self._follow(robot, status, state, me)
        self._assign(state, me)

    def _follow(self, robot: str, status: RobotStatus, state: State, me: Me) -> None:
        errand = state.errands[robot]
        order = errand.order()
        if status.refused.id == order.id or (status.order.id, status.order.state) == (order.id, "cancelled"):
            Delivery(id=state.errands.pop(robot).job.id, status="failed").send(me)
        elif not status.has_arrived(order.id):
            errand.arrived = None
            order.send_unless_known(me, robot, status)
        else:
            errand.arrived = me.t if errand.arrived is None else errand.arrived
            if me.t - errand.arrived < self.handling:
                return
            if errand.has_parcel:
                Delivery(id=state.errands.pop(robot).job.id, status="completed").send(me)
            else:
                state.errands[robot] = Errand(errand.job, has_parcel=True)
                state.errands[robot].order().send(me, robot)

    def _assign(self, state: State, me: Me) -> None:
        free = {
            robot: (x, y)
            for robot, (t, x, y) in state.ready.items()
            if me.t - t < _STATUS_TIMEOUT and robot not in state.errands
        }
        while free and state.queue:
            job = state.queue.pop(0)
            _, robot = min((math.dist(point, job.pickup[:2]), robot) for robot, point in free.items())
            me.log("assignment", order=job.id, courier=robot)
            del free[robot]
            state.errands[robot] = Errand(job)
            state.errands[robot].order().send(me, robot)
