"""The real bodies of one entry, as measured frames for the other agents. Free of I/O."""

from collections.abc import Mapping

import numpy as np

from hil.core.messages import COLUMNS, TURN, Frame, Source, Z
from hil.core.scenario import Entry, World
from hil.core.time import to_ns
from hil.hardware.localization.localizer import BodyState


class MeasuredBodies:
    def __init__(self, world: World, entry: Entry, stale_after: float) -> None:
        self._world, self._entry, self._stale_after_ns = world, entry, to_ns(stale_after)
        self._floor: float = world.floors[world.floor_at(entry.starts[0, Z])].z
        # The height of a tag on a cart, or a satellite's guess at it, must not lift the cart over what it hits.
        self._flies = entry.parts[-1].settings.get("body") == "drone" or entry.kind not in ("robot", "pedestrian")
        self._zones: dict[int, int] = {}

    def z_of(self, member: int, body: BodyState) -> float:
        if self._flies and body.height is not None:
            return self._floor + max(body.height, 0.0)
        return float(self._entry.starts[member, Z])

    def frames(self, bodies: Mapping[int, BodyState], stamp_ns: int) -> list[Frame]:
        """One for each zone that a body is in or has left. With no body, an empty one shows that the device works.

        `bodies` are the members that are present, by their index in the entry.
        """
        agents = self._entry.first + np.array(sorted(bodies), np.int64)
        motion = np.zeros((len(bodies), COLUMNS))
        for row, (member, body) in enumerate(sorted(bodies.items())):
            velocity = (body.velocity.real, body.velocity.imag, body.climb if self._flies else 0.0)
            motion[row, : TURN + 1] = (body.x, body.y, self.z_of(member, body), body.heading, *velocity, body.turn_rate)
        zones = self._world.zone_of(motion)
        before, self._zones = self._zones, dict(zip(agents.tolist(), zones.tolist(), strict=True))
        frames = []
        for zone in sorted({*before.values(), *self._zones.values()} or {0}):
            gone = np.array([agent for agent in before if before[agent] == zone != self._zones.get(agent)], np.int64)
            here, times = zones == zone, (stamp_ns, self._stale_after_ns)
            frames.append(
                Frame(self._entry.number, zone, *times, agents[here], motion[here], gone=gone, source=Source.MEASURED)
            )
        return frames
