"""One browser tab. Each has a scene of its own, so that each can choose its camera and its floor."""

import dataclasses
from asyncio import AbstractEventLoop

import numpy as np
from viser import ClientHandle

from hil.core.messages import Source
from hil.core.scene import AgentState, Scene
from hil.models.participant.protocol import participants
from hil.models.participant.view import participant_view
from hil.ui.feeds import LiveFeed, RecordedFeed, Snapshot
from hil.ui.viewer.bodies import Bodies
from hil.ui.viewer.building import Building
from hil.ui.viewer.camera import FIRST_PERSON, MODES, OVERVIEW, Camera
from hil.ui.viewer.models import Models
from hil.ui.viewer.player import Player
from hil.ui.viewer.sensors import Sensors
from hil.ui.viewer.steering import Steering
from hil.ui.viewer.text import alert, lines
from hil.ui.viewer.tiles import Tiles
from hil.ui.viewer.view import View

_ALL_FLOORS = " all"  # No name begins with a space.
_NOBODY = " none"
_LISTED = 10  # of each entry; a click on its body selects any other


class Tab:
    def __init__(
        self, client: ClientHandle, loop: AbstractEventLoop, feed: LiveFeed | RecordedFeed, models: Models
    ) -> None:
        gui = client.gui
        self._client = client
        self._scenario = feed.scenario
        self._is_live = isinstance(feed, LiveFeed)
        self._participants = participants(feed.scenario)
        self._floor_names = [floor.name for floor in feed.scenario.world.floors]
        listed = [name for entry in feed.scenario.entries if entry.moves for name in entry.names[:_LISTED]]

        self._status = gui.add_html("")
        self._player = Player(gui, feed) if isinstance(feed, RecordedFeed) else None
        self._mode = gui.add_dropdown("Camera", MODES)
        self._agent = gui.add_dropdown("Agent", list(dict.fromkeys([*self._participants, *listed])) or [_NOBODY])
        self._details = gui.add_html("")
        self._steering = Steering(gui, feed.controls if isinstance(feed, LiveFeed) else None)
        self._floor = gui.add_dropdown("Floor", [_ALL_FLOORS, *self._floor_names], visible=len(self._floor_names) > 1)
        self._shows_sensors = gui.add_checkbox("Sensors", True)
        self._shows_names = gui.add_checkbox("Names", True)

        self._camera = Camera(client, loop, feed.scenario)
        self._building = Building(client.scene, feed.scenario.world, models.buildings)
        self._tiles = Tiles(client.scene, feed.scenario)
        self._bodies = Bodies(client.scene, feed.scenario, models.agents, self._select)
        self._sensors = Sensors(client.scene, feed.scenario)

    @property
    def selected(self) -> str | None:
        return None if self._agent.value == _NOBODY else self._agent.value

    def show(self, snapshot: Snapshot) -> None:
        scene = snapshot.scene
        if snapshot.lost:
            scene = dataclasses.replace(scene, sources=np.full_like(scene.sources, Source.STALE))
        self._stay_with_the_person(scene)
        name = self.selected or ""
        mode = self._mode.value
        agent = scene[name] if name in scene else None  # noqa: SIM401 (a scene is no dict)
        view = View(
            self.selected,
            mode == FIRST_PERSON,
            self._floor_of(agent),
            self._shows_sensors.value,
            self._shows_names.value,
        )
        seen = participant_view(scene, name) if name in self._participants else None
        is_moving = self._steering.show(name, seen, view.is_first_person)
        with self._client.atomic():
            self._camera.show(mode, agent)
            if is_moving:
                self._camera.reset()
            self._building.show(scene, view)
            self._tiles.show(scene, view)
            self._bodies.show(scene, view)
            self._sensors.show(scene, snapshot.messages, view)
            self._status.content = self._summary(snapshot, scene)
            self._details.content = lines(*_describe(agent)) if agent else lines("Not in the world.")
            if self._player is not None:
                self._player.show()

    def _select(self, name: str) -> None:
        self._agent.options = list(dict.fromkeys([*self._agent.options, name]))
        self._agent.value = name  # type: ignore[misc]

    def _stay_with_the_person(self, scene: Scene) -> None:
        """After a bus ride, the person is another participant. The selection follows them."""
        if self.selected in self._participants and self.selected not in scene:
            here = [name for name in self._participants if name in scene]
            if len(here) == 1:
                self._select(here[0])

    def _floor_of(self, agent: AgentState | None) -> int | None:
        if agent is not None and self._mode.value != OVERVIEW:
            return int(self._scenario.world.floor_at(agent.position[2]))
        return None if self._floor.value == _ALL_FLOORS else self._floor_names.index(self._floor.value)

    def _summary(self, snapshot: Snapshot, scene: Scene) -> str:
        status = snapshot.status
        warning = alert(f"Lost: {snapshot.lost}") if snapshot.lost else ""
        state = "last seen" if snapshot.lost else status.state
        simulated, measured, extrapolated, stale = np.bincount(scene.sources, minlength=len(Source))
        return warning + lines(
            f"{'Live' if self._is_live else 'Recording'}, {state} at {status.t:.1f} of {status.duration:g} s",
            f"{simulated:,} simulated, {measured + extrapolated:,} real (ringed), {stale:,} stale (hollow)",
        )


def _describe(agent: AgentState) -> tuple[str, str]:
    x, y, z = agent.position
    motion = f"{agent.kind.capitalize()} at {x:.1f}, {y:.1f}, {z:.1f}; {agent.speed:.1f} m/s"
    return motion, f"The pose is {agent.source}, and {agent.age:.1f} s old."
