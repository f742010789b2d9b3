"""The part of the panel in which a tab chooses its camera, its agent and its floor."""

from typing import NamedTuple

from viser import GuiApi, GuiDropdownHandle, GuiEvent

from hil.core.scenario import Scenario
from hil.models.participant.protocol import participants
from hil.ui.viewer.camera import MODES, OVERVIEW
from hil.ui.viewer.keyboard import add_key
from hil.ui.viewer.text import lines

_ALL_FLOORS = " all"  # No name begins with a space.
_NOBODY = " none"
_MOST_LISTED = 300  # The browser lays out every item of a list. Find reaches the others.


class Chosen(NamedTuple):
    mode: str
    agent: str | None
    floor: str
    shows_sensors: bool
    shows_names: bool


class Choices:
    def __init__(self, gui: GuiApi, scenario: Scenario) -> None:
        self._scenario = scenario
        self._floor_names = [floor.name for floor in scenario.world.floors]
        entries = sorted(scenario.entries, key=lambda entry: not entry.moves)
        self._names = list(dict.fromkeys([*participants(scenario), *(n for entry in entries for n in entry.names)]))
        # A crowd must not push the single agents out of the list.
        first_of_each = [*participants(scenario), *(name for entry in entries for name in entry.names[:1])]
        listed = set(list(dict.fromkeys([*first_of_each, *self._names]))[:_MOST_LISTED])
        self._listed = [name for name in self._names if name in listed] or [_NOBODY]

        self._mode = gui.add_dropdown("Camera", MODES)
        self._agent = gui.add_dropdown("Agent", self._listed)
        self._search = gui.add_text("Find", "")
        self._search.on_update(self._find)
        self._not_found = gui.add_html("")
        self._floor = gui.add_dropdown("Floor", [_ALL_FLOORS, *self._floor_names], visible=len(self._floor_names) > 1)
        self._floor.on_update(self._on_floor)
        self._shows_sensors = gui.add_checkbox("Sensors", True)
        self._shows_names = gui.add_checkbox("Names", True)
        add_key(gui, "C", "Next camera", self._next_camera)
        add_key(gui, "F", "Next floor", self._next_floor)

    @property
    def chosen(self) -> Chosen:
        agent = None if self._agent.value == _NOBODY else self._agent.value
        return Chosen(self._mode.value, agent, self._floor.value, self._shows_sensors.value, self._shows_names.value)

    @property
    def floor(self) -> int | None:
        return None if self._floor.value == _ALL_FLOORS else self._floor_names.index(self._floor.value)

    def restore(self, chosen: Chosen) -> None:
        """Apply saved choices. They may come from another scenario."""
        if chosen.agent in self._scenario.numbers:
            self.select(chosen.agent)
            self._mode.value = chosen.mode  # type: ignore[misc]
        if chosen.floor in self._floor_names:
            self._floor.value = chosen.floor  # type: ignore[misc]
        self._shows_sensors.value = chosen.shows_sensors  # type: ignore[misc]
        self._shows_names.value = chosen.shows_names  # type: ignore[misc]

    def select(self, name: str) -> None:
        self._agent.options = list(dict.fromkeys([*self._listed, self._agent.value, name]))
        self._agent.value = name  # type: ignore[misc]

    def overlook(self, floor: int | None) -> None:
        self._mode.value = OVERVIEW  # type: ignore[misc]
        self._floor.value = _ALL_FLOORS if floor is None else self._floor_names[floor]  # type: ignore[misc]

    async def _find(self, _: object) -> None:
        """A coroutine runs on the event loop, so the letters keep their order."""
        text = self._search.value.strip()
        similar = (name for name in self._names if text.casefold() in name.casefold())
        name = text if text in self._scenario.numbers else next(similar, None)
        self._not_found.content = "" if name else lines(f"No agent's name has '{text}' in it.")
        if text and name:
            self.select(name)

    async def _on_floor(self, event: GuiEvent[GuiDropdownHandle[str]]) -> None:
        """The other cameras stay on their agent's floor, so with them the choice would do nothing."""
        if event.client is not None:
            self.overlook(self.floor)

    def _next_camera(self) -> None:
        self._mode.value = MODES[(MODES.index(self._mode.value) + 1) % len(MODES)]  # type: ignore[misc]

    def _next_floor(self) -> None:
        floors = [None, *range(len(self._floor_names))]
        self.overlook(floors[(floors.index(self.floor) + 1) % len(floors)])
