"""Draws the map: grids, trails and plans, then the building, then the agents and their names."""

import math
from collections import deque
from collections.abc import Collection

import numpy as np

from hil.analysis.account.account import Account
from hil.core.arrays import Flags, Floats, Ints
from hil.core.messages import HEADING, POSITION, Source, Z
from hil.core.scenario import Entry, Scenario
from hil.core.scene import Scene
from hil.core.tile import TILE
from hil.ui.dashboard import marks
from hil.ui.dashboard.camera import Camera
from hil.ui.dashboard.canvas import DOTS, Canvas
from hil.ui.dashboard.lines import Line
from hil.ui.dashboard.outlines import Outlines, project_outlines
from hil.ui.dashboard.tiles import Tiles

_FAILURE_STYLE = "red"
_TRAIL_SECONDS = 3.0
_TRAIL_INTERVAL = 0.25  # seconds
_CELLS_PER_MARK = 10  # With fewer cells per agent, crowds are drawn as dots.
_CELLS_PER_TRAIL = 100  # With fewer cells per agent, only the labelled agents have trails and plans.
_SMALLEST_OUTLINE = 4  # dots of radius; a smaller body is hidden by its own mark
_MOST_NAMES = 12
_CUT_HEIGHT = 0.3  # metres; the map shows the walls at this height above a floor
_CLICK_RADIUS = 8  # dots; a click selects the nearest agent within this distance
_MARK_RADIUS = 3  # dots; a click so near a mark selects its agent, even within another's footprint
_CIRCLE = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, math.tau, 25)])


class MapView:
    def __init__(self, scenario: Scenario) -> None:
        self.camera = Camera(scenario.world)
        self.account: Account | None = None
        """A failure, whose agents are named and whose outlines are drawn."""
        self._scenario = scenario
        self._world = scenario.world
        entries = scenario.entries
        numbers = scenario.entry_numbers
        self._is_real = np.array([entry.real for entry in entries], bool)[numbers]
        self._is_single = np.array([len(entry.names) == 1 for entry in entries], bool)[numbers]
        self._styles = list(dict.fromkeys([marks.STALE_STYLE, *map(marks.style_of, entries)]))
        self._style_numbers = np.array([self._styles.index(marks.style_of(entry)) for entry in entries], int)[numbers]
        doors = {doorway.name for doorway in self._world.doorways}
        self._fixtures = [entry for entry in entries if not entry.moves and doors.isdisjoint(entry.names)]
        self._tiles = Tiles(scenario)
        self._trails = deque[tuple[float, Floats]]()
        """Where every agent was at recent times: NaN for agents that were not in the world."""
        self._drawn: tuple[Ints, Floats] = (np.empty(0, int), np.empty((0, 2)))
        self._outlines: list[Outlines] = []
        self._has_footprints = bool(scenario.has_footprint.any())

    def update(self, scene: Scene) -> None:
        while self._trails and not self._trails[-1][0] <= scene.t <= self._trails[0][0] + _TRAIL_SECONDS:
            self._trails.popleft()
        if not self._trails or scene.t >= self._trails[-1][0] + _TRAIL_INTERVAL:
            positions = np.full((len(self._scenario.names), 2), np.nan)
            positions[scene.agents] = scene.motion[:, :2]
            self._trails.append((scene.t, positions))

    def draw(self, scene: Scene, selected: int | None, only: Collection[int] | None = None) -> list[Line]:
        """If `only` is given, the other bodies are left out."""
        camera = self.camera
        canvas = Canvas(*camera.cells)
        followed = scene.motion[scene.agents == selected]
        if camera.is_following and len(followed):
            camera.follow(followed[0, POSITION])
        rows = self._rows_in_view(canvas, scene)
        rows = rows[self._world.floor_at(scene.motion[rows, Z]) == camera.floor]
        if only is not None:
            rows = rows[np.isin(scene.agents[rows], list(only))]
        agents = scene.agents[rows]
        motion = scene.motion[rows]
        are_stale = scene.sources[rows] == Source.STALE
        points = camera.project(motion)
        cells_per_agent = math.prod(camera.cells) / max(len(rows), 1)
        self._drawn = (agents, points)
        are_named = self._choose_labelled(agents, selected)
        have_paths = are_named | (cells_per_agent > _CELLS_PER_TRAIL)
        if (image := self._tiles.image(scene, camera)) is not None:
            canvas.image(image)
        self._draw_paths(canvas, scene, agents[have_paths], motion[have_paths])
        self._draw_building(canvas, scene)
        of_the_failure = () if self.account is None else self.account.outlines
        subjects = [each for each in of_the_failure if each.floor in (None, camera.floor)]
        for outline in subjects:
            canvas.dots(canvas.trace(_segments(camera.project(outline.points))), _FAILURE_STYLE, merge=True)
        are_marked = are_named | are_stale | (cells_per_agent > _CELLS_PER_MARK)
        glyphs = marks.glyphs(motion[:, HEADING], self._is_real[agents], are_stale)
        radii = self._radii(agents)
        if self._has_footprints:
            have_footprints = self._scenario.has_footprint[agents]
            shaped = np.flatnonzero(have_footprints & (radii > 0))
            self._outlines = project_outlines(self._scenario, camera, agents, motion, shaped)
            radii[have_footprints] = 0
        styles = np.where(are_stale, self._styles.index(marks.STALE_STYLE), self._style_numbers[agents])
        for number in np.unique(styles).tolist():
            outlined = (styles == number) & (radii > 0)
            dotted = (styles == number) & ~are_marked
            if outlined.any():
                outlines = points[outlined, None] + radii[outlined, None, None] * _CIRCLE
                canvas.dots(canvas.trace(_segments(outlines)), self._styles[number])
            for members, paths in self._outlines:
                if (is_alike := styles[members] == number).any():
                    canvas.dots(canvas.trace(_segments(paths[is_alike])), self._styles[number], merge=True)
            canvas.dots(points[dotted], self._styles[number], merge=True)
        for number in np.unique(styles).tolist():
            marked = (styles == number) & are_marked
            canvas.letters(points[marked], glyphs[marked], self._styles[number])
        named = sorted(np.flatnonzero(are_named).tolist(), key=lambda row: agents[row] == selected)
        for row in named:  # These are drawn again, so that no crowd hides them.
            canvas.letters(points[[row]], glyphs[[row]], self._styles[styles[row]])
        for row in reversed(named):
            name = self._scenario.names[agents[row]]
            if are_stale[row]:
                name += " (stale)"
            style = self._styles[styles[row]]
            if agents[row] == selected:
                style += " reverse"
            if not self._label_outline(canvas, row, name, style):
                canvas.label(points[row], name, style, radii[row])
        for outline in subjects:
            if len(canvas.visible(start := camera.project(outline.points[:1]))):
                canvas.label(start[0], outline.name, _FAILURE_STYLE)
        self._label_building(canvas, scene, selected)
        return canvas.lines()

    def agent_at(self, column: int, row: int) -> int | None:
        """The agent nearest to a cell in the last picture, or None if no agent is near."""
        agents, points = self._drawn
        click = (np.array([column, row]) + 0.5) * DOTS
        distances = np.hypot(*(points - click).T)
        for outlines in self._outlines:
            distances[outlines.rows] = np.minimum(distances[outlines.rows], outlines.distances(click) + _MARK_RADIUS)
        return int(agents[distances.argmin()]) if distances.min(initial=math.inf) < _CLICK_RADIUS else None

    def _rows_in_view(self, canvas: Canvas, scene: Scene) -> Ints:
        """A long body may reach into the picture from an origin that is outside."""
        points = self.camera.project(scene.motion)
        if not self._has_footprints:
            return canvas.visible(points)
        margins = self._radii(scene.agents) * self._scenario.has_footprint[scene.agents]
        return canvas.visible(points, margins[:, None])

    def _label_outline(self, canvas: Canvas, row: int, name: str, style: str) -> bool:
        """Returns False if the agent's footprint is not drawn, or has no room beside it."""
        for members, paths in self._outlines:
            if row in members:
                return canvas.label_outline(canvas.trace(_segments(paths[members == row])), name, style)
        return False

    def _choose_labelled(self, agents: Ints, selected: int | None) -> Flags:
        singles = self._is_single[agents]
        are_named: Flags = (agents == selected) | self._is_real[agents] | (singles & (singles.sum() <= _MOST_NAMES))
        if self.account is not None:
            are_named |= np.isin(agents, [self._scenario.numbers[name] for name in self.account.agents[:_MOST_NAMES]])
        return are_named

    def _radii(self, agents: Ints) -> Floats:
        """The agents' radii in dots, or 0 for an agent that is too small to outline."""
        radii = self._scenario.radii[agents] * self.camera.scale
        return np.where(radii >= _SMALLEST_OUTLINE, radii, 0)

    def _draw_paths(self, canvas: Canvas, scene: Scene, agents: Ints, motion: Floats) -> None:
        trails = np.stack([*(positions[agents] for _, positions in self._trails), motion[:, :2]], axis=1)
        canvas.dots(canvas.trace(_segments(self.camera.project(trails))), "dim")
        plans = []
        for agent, pose in zip(agents.tolist(), motion, strict=True):
            if (plan := scene.plans.get(agent)) is not None:
                ahead = plan[plan[:, 0] > 0, 1:3]
                plans.append(_segments(self.camera.project(np.vstack([pose[:2], ahead]))))
        if plans:
            canvas.dots(canvas.trace(np.vstack(plans)), "blue")

    def _draw_building(self, canvas: Canvas, scene: Scene) -> None:
        camera = self.camera
        world = self._world
        z = world.floors[camera.floor].z + _CUT_HEIGHT
        walls = world.walls[(world.walls[:, 4] <= z) & (z < world.walls[:, 5]), :4]
        canvas.dots(canvas.trace(camera.project(walls.reshape(-1, 2, 2)).reshape(-1, 4)), "")
        if doorways := [doorway for doorway in world.doorways if self._is_on_the_floor(doorway.z)]:
            posts = camera.project(np.array([doorway.between for doorway in doorways]))
            shut = np.array([1 - scene.doors[doorway.name] for doorway in doorways])
            edges = posts + (posts[:, ::-1] - posts) * shut[:, None, None] / 2  # The leaves part in the middle.
            canvas.dots(canvas.trace(np.dstack([posts, edges]).reshape(-1, 4)), f"bold {marks.DOOR_STYLE}", merge=True)
        for entry in self._marked_fixtures(scene):
            points = camera.project(entry.starts[self._is_on_the_floor(entry.starts[:, Z])])
            canvas.letters(points, np.full(len(points), ord(marks.FIXED)), marks.style_of(entry))

    def _label_building(self, canvas: Canvas, scene: Scene, selected: int | None) -> None:
        """Label the places, doors and fixed agents: always if real or selected, otherwise only if few are in view."""
        scenario = self._scenario
        world = self._world
        spots = dict(world.place_labels)
        spots |= {
            entry.id: tuple(entry.starts[0, :3]) for entry in self._marked_fixtures(scene) if len(entry.names) == 1
        }
        # A door's label is at one of its posts, so that it does not hide the agents that pass through.
        spots |= {door.name: (*door.between[1], door.z) for door in world.doorways if not door.lift}
        names = list(spots)
        positions = np.array(list(spots.values())).reshape(-1, 3)
        points = self.camera.project(positions)
        shown = [row for row in canvas.visible(points).tolist() if self._is_on_the_floor(positions[row, Z])]
        for row in shown:
            agent = scenario.numbers.get(names[row])
            if agent is not None and (agent == selected or self._is_real[agent]):
                style = marks.style_of(scenario.entry_of(agent))
                canvas.label(points[row], names[row], f"{style} reverse" if agent == selected else style)
            elif len(shown) <= _MOST_NAMES:
                canvas.label(points[row], names[row], "dim")

    def _marked_fixtures(self, scene: Scene) -> list[Entry]:
        """The entries that never move, except doors and grids, which have their own drawing."""
        grids = scene.latched.get(TILE, {}).keys()
        return [entry for entry in self._fixtures if grids.isdisjoint(entry.names)]

    def _is_on_the_floor(self, z: float | Floats) -> Flags:
        is_on: Flags = self._world.floor_at(z) == self.camera.floor
        return is_on


def _segments(paths: Floats) -> Floats:
    """[m, 4]: the segments of the paths [..., k, 2]."""
    return np.concatenate([paths[..., :-1, :], paths[..., 1:, :]], axis=-1).reshape(-1, 4)
