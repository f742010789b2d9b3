"""The real bodies of one entry, as measured frames for the other agents. Free of I/O."""

from collections.abc import Collection, Mapping

import numpy as np

from hil.core.messages import COLUMNS, NOBODY, Frame, Source, Z
from hil.core.scenario import Entry
from hil.core.time import to_ns
from hil.core.world import World
from hil.hardware.localization.floor_tracker import FloorTracker
from hil.hardware.localization.localizer import BodyState


class MeasuredBodies:
    def __init__(self, world: World, entry: Entry, stale_after: float, floor_tracker: FloorTracker) -> None:
        self._world = world
        self._entry = entry
        self._stale_after_ns = to_ns(stale_after)
        self._floor_tracker = floor_tracker
        # A ground vehicle ignores measured heights, as of its tag or from satellites. They would hide its collisions.
        self._flies = entry.body.settings.get("body") == "drone" or entry.kind not in ("robot", "pedestrian")
        self._heights: list[float] = (entry.starts[:, Z] - floor_tracker.level).tolist()
        """Above the floor."""
        self._zones: dict[int, int] = {}

    def z_of(self, member: int, body: BodyState) -> float:
        if self._flies and body.height is not None:
            return self._floor_tracker.level + max(body.height, 0.0)
        return self._floor_tracker.level + self._heights[member]

    def frames(self, bodies: Mapping[int, BodyState], stamp_ns: int) -> list[Frame]:
        """One frame for each zone that a body is in or has left. With no body, an empty frame shows the device works.

        `bodies` are the members that are present, by their index in the entry.
        """
        motions = {self._entry.first + member: self._motion(member, bodies[member]) for member in sorted(bodies)}
        before = self._zones
        self._zones = dict(zip(motions, self._zones_of(motions.values()), strict=True))
        frames = []
        zones = {*before.values(), *self._zones.values()} or {0}
        for zone in sorted(zones):
            here = [agent for agent in motions if self._zones[agent] == zone]
            gone = [agent for agent in before if before[agent] == zone and self._zones.get(agent) != zone]
            motion = np.array([motions[agent] for agent in here], np.float64).reshape(-1, COLUMNS)
            content = (stamp_ns, self._stale_after_ns, np.array(here, np.int64), motion)
            left = np.array(gone, np.int64) if gone else NOBODY
            frames.append(Frame(self._entry.number, zone, *content, gone=left, source=Source.MEASURED))
        return frames

    def _motion(self, member: int, body: BodyState) -> tuple[float, ...]:
        """One row of a motion array. A plain tuple adds far less to a device's latency than numpy does."""
        velocity = (body.velocity.real, body.velocity.imag, body.climb if self._flies else 0.0)
        return (body.x, body.y, self.z_of(member, body), body.heading, *velocity, body.turn_rate, 0.0, 0.0, 0.0)

    def _zones_of(self, motions: Collection[tuple[float, ...]]) -> list[int]:
        if not (self._world.zones and motions):
            return [0] * len(motions)
        zones: list[int] = self._world.zone_of(np.array(list(motions))).tolist()
        return zones
