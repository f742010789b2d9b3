"""Draws the map: grids, trails and plans, then the building, then the agents and their names."""

import math
from collections import deque
from collections.abc import Collection

import numpy as np

from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import HEADING, POSITION, Source, Z
from hil.core.scenario import Entry, Scenario
from hil.core.scene import Scene
from hil.core.tile import TILE
from hil.ui.dashboard import marks
from hil.ui.dashboard.camera import Camera
from hil.ui.dashboard.canvas import DOTS, Canvas
from hil.ui.dashboard.lines import Line
from hil.ui.dashboard.tiles import Tiles

_TRAIL_SECONDS, _TRAIL_INTERVAL = 3.0, 0.25
_CELLS_PER_MARK = 10  # With less room than this, crowds are drawn as dots.
_CELLS_PER_TRAIL = 100  # With less, only those that have a name on the map keep their trails and plans.
_SMALLEST_OUTLINE = 4  # dots of radius; a smaller body is hidden by its own mark
_MOST_NAMES = 12
_KNEE = 0.3  # metres above a floor at which its walls are cut
_REACH = 8  # dots from a click to the agent that it means
_CIRCLE = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, math.tau, 25)])


class Atlas:
    def __init__(self, scenario: Scenario) -> None:
        self.camera = Camera(scenario.world)
        self._scenario, self._world = scenario, scenario.world
        entries, numbers = scenario.entries, scenario.entry_numbers
        self._is_real = np.array([entry.real for entry in entries], bool)[numbers]
        self._is_single = np.array([len(entry.names) == 1 for entry in entries], bool)[numbers]
        self._styles = list(dict.fromkeys([marks.STALE_STYLE, *map(marks.style_of, entries)]))
        self._style_numbers = np.array([self._styles.index(marks.style_of(entry)) for entry in entries], int)[numbers]
        doors = {doorway.name for doorway in self._world.doorways}
        self._fixtures = [entry for entry in entries if not entry.moves and doors.isdisjoint(entry.names)]
        self._tiles = Tiles(scenario)
        self._past = deque[tuple[float, Floats]]()
        """Where every agent was at recent times: NaN for those that were not in the world."""
        self._drawn: tuple[Ints, Floats] = (np.empty(0, int), np.empty((0, 2)))

    def update(self, scene: Scene) -> None:
        while self._past and not self._past[-1][0] <= scene.t <= self._past[0][0] + _TRAIL_SECONDS:
            self._past.popleft()
        if not self._past or scene.t >= self._past[-1][0] + _TRAIL_INTERVAL:
            positions = np.full((len(self._scenario.names), 2), np.nan)
            positions[scene.agents] = scene.motion[:, :2]
            self._past.append((scene.t, positions))

    def draw(self, scene: Scene, selected: int | None, only: Collection[int] | None = None) -> list[Line]:
        """If `only` is given, the other bodies are left out."""
        camera, canvas = self.camera, Canvas(*self.camera.cells)
        if camera.is_following and len(followed := scene.motion[scene.agents == selected]):
            camera.keep_up_with(followed[0, POSITION])
        rows = canvas.holds(camera.project(scene.motion))
        rows = rows[self._world.floor_at(scene.motion[rows, Z]) == camera.floor]
        rows = rows if only is None else rows[np.isin(scene.agents[rows], list(only))]
        agents, motion, are_stale = scene.agents[rows], scene.motion[rows], scene.sources[rows] == Source.STALE
        points, room = camera.project(motion), math.prod(camera.cells) / max(len(rows), 1)
        self._drawn = (agents, points)
        are_named = self._whom_to_name(agents, selected)
        are_tracked = are_named | (room > _CELLS_PER_TRAIL)
        if (image := self._tiles.image(scene, camera)) is not None:
            canvas.wash(image)
        self._draw_paths(canvas, scene, agents[are_tracked], motion[are_tracked])
        self._draw_building(canvas, scene)
        are_marked = are_named | are_stale | (room > _CELLS_PER_MARK)
        glyphs, radii = marks.glyphs(motion[:, HEADING], self._is_real[agents], are_stale), self._radii(agents)
        styles = np.where(are_stale, self._styles.index(marks.STALE_STYLE), self._style_numbers[agents])
        for number in np.unique(styles).tolist():
            outlined, dotted = (styles == number) & (radii > 0), (styles == number) & ~are_marked
            if outlined.any():
                outlines = points[outlined, None] + radii[outlined, None, None] * _CIRCLE
                canvas.dots(canvas.trace(_legs(outlines)), self._styles[number])
            canvas.dots(points[dotted], self._styles[number], joins=True)
        for number in np.unique(styles).tolist():
            marked = (styles == number) & are_marked
            canvas.letters(points[marked], glyphs[marked], self._styles[number])
        named = sorted(np.flatnonzero(are_named).tolist(), key=lambda row: agents[row] == selected)
        for row in named:  # again, so that no crowd hides them
            canvas.letters(points[[row]], glyphs[[row]], self._styles[styles[row]])
        for row in reversed(named):
            name = self._scenario.names[agents[row]] + " (stale)" * bool(are_stale[row])
            style = self._styles[styles[row]] + " reverse" * int(agents[row] == selected)
            canvas.label(points[row], name, style, radii[row])
        self._name_the_building(canvas, scene, selected)
        return canvas.lines()

    def agent_at(self, column: int, row: int) -> int | None:
        """The one that was last drawn nearest to a cell."""
        agents, points = self._drawn
        distances = np.hypot(*(points - (np.array([column, row]) + 0.5) * DOTS).T)
        return int(agents[distances.argmin()]) if distances.min(initial=math.inf) < _REACH else None

    def _whom_to_name(self, agents: Ints, selected: int | None) -> Flags:
        singles = self._is_single[agents]
        are_named: Flags = (agents == selected) | self._is_real[agents] | (singles & (singles.sum() <= _MOST_NAMES))
        return are_named

    def _radii(self, agents: Ints) -> Floats:
        """In dots; 0 for those too small to outline."""
        radii = self._scenario.radii[agents] * self.camera.scale
        return np.where(radii >= _SMALLEST_OUTLINE, radii, 0)

    def _draw_paths(self, canvas: Canvas, scene: Scene, agents: Ints, motion: Floats) -> None:
        trails = np.stack([*(positions[agents] for _, positions in self._past), motion[:, :2]], axis=1)
        canvas.dots(canvas.trace(_legs(self.camera.project(trails))), "dim")
        plans = [
            _legs(self.camera.project(np.vstack([pose[:2], plan[plan[:, 0] > 0, 1:3]])))
            for agent, pose in zip(agents.tolist(), motion, strict=True)
            if (plan := scene.plans.get(agent)) is not None
        ]
        if plans:
            canvas.dots(canvas.trace(np.vstack(plans)), "blue")

    def _draw_building(self, canvas: Canvas, scene: Scene) -> None:
        camera, world = self.camera, self._world
        z = world.floors[camera.floor].z + _KNEE
        walls = world.walls[(world.walls[:, 4] <= z) & (z < world.walls[:, 5]), :4]
        canvas.dots(canvas.trace(camera.project(walls.reshape(-1, 2, 2)).reshape(-1, 4)), "")
        if doorways := [doorway for doorway in world.doorways if self._is_on_the_floor(doorway.z)]:
            posts = camera.project(np.array([doorway.between for doorway in doorways]))
            shut = np.array([1 - scene.doors[doorway.name] for doorway in doorways])
            edges = posts + (posts[:, ::-1] - posts) * shut[:, None, None] / 2  # The leaves part in the middle.
            canvas.dots(canvas.trace(np.dstack([posts, edges]).reshape(-1, 4)), f"bold {marks.DOOR_STYLE}", joins=True)
        for entry in self._standing(scene):
            points = camera.project(entry.starts[self._is_on_the_floor(entry.starts[:, Z])])
            canvas.letters(points, np.full(len(points), ord(marks.FIXED)), marks.style_of(entry))

    def _name_the_building(self, canvas: Canvas, scene: Scene, selected: int | None) -> None:
        """Its real and selected parts always, and the rest where there are few."""
        scenario, world = self._scenario, self._world
        spots = dict(world.places)
        spots |= {entry.id: tuple(entry.starts[0, :3]) for entry in self._standing(scene) if len(entry.names) == 1}
        # A door's name stands at a post, out of the way of those who pass.
        spots |= {door.name: (*door.between[1], door.z) for door in world.doorways if not door.lift}
        names, positions = list(spots), np.array(list(spots.values())).reshape(-1, 3)
        points = self.camera.project(positions)
        shown = [row for row in canvas.holds(points).tolist() if self._is_on_the_floor(positions[row, Z])]
        for row in shown:
            agent = scenario.numbers.get(names[row])
            if agent is not None and (agent == selected or self._is_real[agent]):
                canvas.label(
                    points[row], names[row], marks.style_of(scenario.entry_of(agent)) + " reverse" * (agent == selected)
                )
            elif len(shown) <= _MOST_NAMES:
                canvas.label(points[row], names[row], "dim")

    def _standing(self, scene: Scene) -> list[Entry]:
        """The entries that never move, except doors and grids, which are drawn as what they are."""
        grids = scene.latched.get(TILE, {}).keys()
        return [entry for entry in self._fixtures if grids.isdisjoint(entry.names)]

    def _is_on_the_floor(self, z: float | Floats) -> Flags:
        is_on: Flags = self._world.floor_at(z) == self.camera.floor
        return is_on


def _legs(paths: Floats) -> Floats:
    """[m, 4]: the segments of the paths [..., k, 2]."""
    return np.concatenate([paths[..., :-1, :], paths[..., 1:, :]], axis=-1).reshape(-1, 4)
