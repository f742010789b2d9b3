"""Draws what a failure is about: a ring and a named pin at each of its agents, and its outlines."""

import numpy as np
from viser import LabelHandle, SceneApi
from viser._messages import LabelAnchor

from hil.analysis.account.account import Account
from hil.analysis.outlines import Outline, circle
from hil.core.arrays import Floats
from hil.core.messages import Z
from hil.core.scene import Scene
from hil.core.world import World
from hil.ui.viewer.locations import Location, location_of
from hil.ui.viewer.view import ROOT, View

MOST_NAMED = 12

_MOST_MARKED = 100
_AGENT_COLOUR = (230, 0, 0)
_OUTLINE_COLOUR = (140, 0, 220)
_ABOVE_THE_FLOOR = 0.05  # metres
_RING_GAP = 0.2  # metres
_PIN_SHARE = 0.06  # of the size of what is in view, by which each pin is taller than the last
_PIN_LENGTHS = 4  # Bodies that have collided are close together, so their names need different heights.


def extent_of(account: Account, scene: Scene) -> Floats:
    """[k, 3]: points that must be in view. An outline on every floor counts as being on that of the first agent."""
    world = scene.scenario.world
    locations = _locations(account, scene).values()
    floor = int(world.floor_at(next((location.position[Z] for location in locations), 0.0)))
    outlines = (_raised(each, world, floor if each.floor is None else each.floor) for each in account.outlines)
    return np.concatenate([np.empty((0, 3)), *map(_ring, locations), *outlines])


class Marks:
    def __init__(self, api: SceneApi, world: World) -> None:
        self._api = api
        self._world = world
        self._labels: dict[str, LabelHandle] = {}
        self._pins, self._outlines = (
            api.add_line_segments(f"{ROOT}/{name}", np.empty((0, 2, 3)), colour, thickness=4, thickness_units="screen")
            for name, colour in (("pins", _AGENT_COLOUR), ("outlines", _OUTLINE_COLOUR))
        )

    def show(self, account: Account | None, scene: Scene, view: View, size: float) -> set[str]:
        """`size` is that of what the camera shows, in metres. Returns the agents that have got a name here."""
        outlines = []
        labels: dict[str, tuple[Floats, LabelAnchor]] = {}
        floors = range(len(self._world.floors)) if view.floor is None else [view.floor]
        for outline in account.outlines if account else ():
            for floor in (floor for floor in floors if outline.floor in (None, floor)):
                outlines.append(_raised(outline, self._world, floor))
                labels[outline.name] = (outlines[-1][0], "top-center")  # Bodies and places have theirs above.
        pins = []
        named = set()
        for number, (name, location) in enumerate(_locations(account, scene).items() if account else ()):
            if self._world.floor_at(location.position[Z]) not in floors or (
                view.is_first_person and name == view.agent
            ):
                continue
            length = _PIN_SHARE * size * (1 + number % _PIN_LENGTHS)
            pin = location.position + np.array([[0, 0, location.height], [0, 0, location.height + length]])
            pins += [_ring(location), pin]
            if number < MOST_NAMED:
                labels[name] = (pin[-1], "bottom-center")
                named.add(name)
        self._pins.points = _segments(pins)
        self._outlines.points = _segments(outlines)
        self._show_labels({view.label_of(name, scene) if name in named else name: labels[name] for name in labels})
        return named

    def _show_labels(self, labels: dict[str, tuple[Floats, LabelAnchor]]) -> None:
        for text in self._labels.keys() - labels.keys():
            self._labels.pop(text).remove()
        for text, (position, anchor) in labels.items():
            if text not in self._labels:
                path = f"{ROOT}/mark-{text.encode().hex()}"
                self._labels[text] = self._api.add_label(path, text, font_screen_scale=1.3)
            self._labels[text].position = position
            self._labels[text].anchor = anchor


def _locations(account: Account, scene: Scene) -> dict[str, Location]:
    return {name: location for name in account.agents[:_MOST_MARKED] if (location := location_of(name, scene))}


def _ring(location: Location) -> Floats:
    x, y, z = location.position
    points = circle("", complex(x, y), location.radius + _RING_GAP, None).points
    return np.insert(points, Z, z + _ABOVE_THE_FLOOR, axis=1)


def _raised(outline: Outline, world: World, floor: int) -> Floats:
    return np.insert(outline.points.astype(np.float64), Z, world.floors[floor].z + _ABOVE_THE_FLOOR, axis=1)


def _segments(lines: list[Floats]) -> np.ndarray:
    pairs = (np.stack([line[:-1], line[1:]], axis=1) for line in lines)
    return np.concatenate([np.empty((0, 2, 3)), *pairs]).astype(np.float32)
