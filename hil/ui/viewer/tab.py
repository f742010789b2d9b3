"""One browser tab. Each has a scene of its own, so that each can choose its camera and its floor."""

import dataclasses
from asyncio import AbstractEventLoop

import numpy as np
from viser import ClientHandle

from hil.analysis.account.account import Account
from hil.core.messages import Source, Z
from hil.core.scene import Scene
from hil.models.participant.protocol import participants
from hil.models.participant.view import participant_view, present_body
from hil.ui.feeds import LiveFeed, RecordedFeed, Snapshot
from hil.ui.viewer import descriptions
from hil.ui.viewer.bodies import Bodies
from hil.ui.viewer.building import Building
from hil.ui.viewer.camera import FIRST_PERSON, OVERVIEW, Camera
from hil.ui.viewer.choices import Choices
from hil.ui.viewer.keyboard import add_key, add_script
from hil.ui.viewer.locations import location_of
from hil.ui.viewer.marks import Marks, extent_of
from hil.ui.viewer.models import Models
from hil.ui.viewer.player import Player
from hil.ui.viewer.sensors import Sensors
from hil.ui.viewer.steering import Steering
from hil.ui.viewer.text import lines
from hil.ui.viewer.tiles import Tiles
from hil.ui.viewer.view import View

_PLAYER_KEYS = "P plays, J and L seek, N goes to the next failure."
_KEYS = "/ finds an agent, C and F change the camera and the floor. I and O zoom, arrows turn, W A S D pan, R resets."
_ZOOM = 1.4


class Tab:
    def __init__(
        self, client: ClientHandle, loop: AbstractEventLoop, feed: LiveFeed | RecordedFeed, models: Models
    ) -> None:
        gui = client.gui
        self._client = client
        self._feed = feed
        self._world = feed.scenario.world
        self._participants = participants(feed.scenario)
        self._failure_to_frame: Account | None = None

        # Text whose length keeps changing comes last, so that it moves nothing that is about to be clicked.
        add_script(gui)
        self._status = gui.add_html("")
        self._player = Player(gui, feed) if isinstance(feed, RecordedFeed) else None
        self.choices = Choices(gui, feed.scenario)
        self._failure = gui.add_html("")
        self._details = gui.add_html("")
        self._steering = Steering(gui, feed.controls if isinstance(feed, LiveFeed) and self._participants else None)
        with gui.add_folder("Decisions"):
            self._decisions = gui.add_html("")
        # It can take the focus, so that the keyboard can scroll to the end of the panel.
        gui.add_html(f'<div tabindex="0">{lines(_PLAYER_KEYS if self._player else "", _KEYS)}</div>')

        self._camera = Camera(client, loop, self._world)
        add_key(gui, "I", "Zoom in", lambda: self._camera.zoom(_ZOOM))
        add_key(gui, "O", "Zoom out", lambda: self._camera.zoom(1 / _ZOOM))
        add_key(gui, "R", "Reset the camera", lambda: self._camera.frame(None))
        self._building = Building(client.scene, self._world, models.buildings)
        self._tiles = Tiles(client.scene, feed.scenario)
        self._bodies = Bodies(client.scene, feed.scenario, models.agents, self.choices.select)
        self._sensors = Sensors(client.scene, feed.scenario)
        self._marks = Marks(client.scene, self._world)

    def prepare(self) -> str | None:
        """Carry out what changes the next snapshot. Returns the agent whose details that snapshot must have."""
        if self._player is not None and (account := self._player.go_to_a_failure()):
            self._failure_to_frame = account
            if account.agents:
                self.choices.select(account.agents[0])
        return self.choices.chosen.agent

    def show(self, snapshot: Snapshot) -> None:
        scene = snapshot.scene
        if snapshot.lost:
            scene = dataclasses.replace(scene, sources=np.full_like(scene.sources, Source.STALE))
        self._frame_a_failure(scene)
        self._stay_with_the_person(scene)
        chosen = self.choices.chosen
        name = chosen.agent or ""
        seen = participant_view(scene, name) if name in self._participants else None
        vehicle = seen.vehicle if seen else None
        followed = vehicle or chosen.agent
        location = location_of(followed, scene) if followed else None
        floor = self.choices.floor
        if location is not None and chosen.mode != OVERVIEW:
            floor = int(self._world.floor_at(location.position[Z]))
        view = View(
            followed,
            chosen.mode == FIRST_PERSON,
            floor,
            chosen.shows_sensors,
            chosen.shows_names,
            descriptions.real_word(snapshot),
        )
        is_running = snapshot.status.state == "running" and not snapshot.lost
        is_over = snapshot.status.state == "ended"
        is_moving = self._steering.show(name, seen, view.is_first_person and not is_over, is_running)
        account = self._feed.account if isinstance(self._feed, RecordedFeed) else None
        with self._client.atomic():
            self._camera.show(chosen.mode, location, view.floor)
            if is_moving:
                self._camera.reset()
            self._building.show(scene, view)
            self._tiles.show(scene, view)
            marked = self._marks.show(account, scene, view, self._camera.size)
            self._bodies.show(scene, view, marked)
            self._sensors.show(scene, snapshot.messages, view)
            self._show_status(snapshot, scene)
            self._failure.content = descriptions.describe_failure(account) if account else ""
            if name:
                self._details.content = descriptions.describe_agent(name, scene, vehicle)
                self._decisions.content = descriptions.describe_decisions(name, snapshot)

    def _show_status(self, snapshot: Snapshot, scene: Scene) -> None:
        status = descriptions.describe_run(snapshot, scene, is_live=self._player is None)
        if self._player is not None:
            self._player.show()
        elif snapshot.status.state == "ended":
            status += descriptions.describe_outcome(snapshot.outcome)
        self._status.content = status

    def _frame_a_failure(self, scene: Scene) -> None:
        """If it reaches over several floors, all are shown."""
        if self._failure_to_frame is None:
            return
        points = extent_of(self._failure_to_frame, scene)
        self._failure_to_frame = None
        floors = np.unique(self._world.floor_at(points[:, Z])).tolist()
        self.choices.overlook(floors[0] if len(floors) == 1 else None)
        self._camera.frame(points if len(points) else None, self.choices.floor)

    def _stay_with_the_person(self, scene: Scene) -> None:
        name = self.choices.chosen.agent
        if name in self._participants and (body := present_body(scene, name)) != name:
            self.choices.select(body)
