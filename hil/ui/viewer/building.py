"""Draws the building: floors, walls, places, doors and lifts."""

import numpy as np
from viser import SceneApi

from hil.config.gltf_models import WORLD
from hil.core.arrays import Floats
from hil.core.geometry.segments import BOTTOM, TOP
from hil.core.geometry.terrain import Terrain
from hil.core.scene import Scene
from hil.core.world import WALL_HEIGHT, World
from hil.models.lift import LIFT
from hil.ui.viewer import shapes
from hil.ui.viewer.view import FLAT, ROOT, View

# Colours, as RGB.
_FLOOR = (226, 228, 232)
_WALL = (176, 182, 192)
_EDGE = (84, 92, 104)
_DOOR = (0, 158, 115)
_LIFT = (150, 120, 200)
_GRID = (196, 200, 207)
_PLACE = (84, 92, 104)

_MOST_PLACES = 50
_SEE_THROUGH = 0.25  # opacity
_POST_WIDTH = 0.08  # metres; this much of an open door is still drawn


class Building:
    def __init__(self, api: SceneApi, world: World, models: dict[str, bytes]) -> None:
        self._world = world
        self._terrain = Terrain(world)
        self._floors = [api.add_frame(f"{ROOT}/floor-{n}", show_axes=False) for n in range(len(world.floors))]
        self._walls = []
        self._place_labels = []
        for number, (floor, node) in enumerate(zip(world.floors, self._floors, strict=True)):
            if floor.name in models:
                api.add_glb(f"{node.name}/model", models[floor.name], position=(0, 0, floor.z), **FLAT)
            if models.keys() & {floor.name, WORLD}:
                continue
            self._add_ground(api, node.name, floor.z)
            walls = _walls_on(world, number)
            if len(walls):
                style = {"color": _WALL, "side": "double", "flat_shading": True, **FLAT}
                self._walls.append(api.add_mesh_simple(f"{node.name}/walls", *shapes.wall_faces(walls), **style))
                api.add_line_segments(f"{node.name}/edges", shapes.edges(walls), _EDGE, thickness=0.03)
        if WORLD in models:
            api.add_glb(f"{ROOT}/model", models[WORLD], **FLAT)
        for number, (name, point) in enumerate(list(world.place_labels.items())[:_MOST_PLACES]):
            path = f"{self._floors[world.floor_at(point[2])].name}/place-{number}"
            api.add_cylinder(path, 0.15, 0.02, _PLACE, position=point, **FLAT)
            self._place_labels.append(api.add_label(f"{path}/name", name, position=(0, 0, 0.2), anchor="bottom-center"))
        self._leaves = api.add_batched_meshes_simple(
            f"{ROOT}/doors", *shapes.leaf(), np.empty((0, 4)), np.empty((0, 3)), batched_colors=_DOOR, lod="off", **FLAT
        )
        self._cars = [
            api.add_box(
                f"{ROOT}/lift-{number}",
                _LIFT,
                (shaft.depth - 0.05, shaft.width - 0.05, WALL_HEIGHT),
                opacity=0.5,
                wxyz=shapes.about_z(shaft.heading),
                **FLAT,
            )
            for number, shaft in enumerate(world.shafts)
        ]

    def show(self, scene: Scene, view: View) -> None:
        for number, node in enumerate(self._floors):
            node.visible = view.floor in (None, number)
        for wall in self._walls:
            wall.opacity = None if view.is_first_person else _SEE_THROUGH
        for label in self._place_labels:
            label.depth_test = view.is_first_person
        self._show_doors(scene, view)
        for shaft, car in zip(self._world.shafts, self._cars, strict=True):
            state = scene.latched.get(LIFT, {}).get(shaft.name)
            car.visible = state is not None and view.floor in (None, self._world.floor_at(state.body["z"]))
            if state is not None:
                car.position = (*shaft.centre, state.body["z"] + WALL_HEIGHT / 2 + 0.01)

    def _show_doors(self, scene: Scene, view: View) -> None:
        doors = np.flatnonzero(view.includes(self._world, self._terrain.doorways[:, BOTTOM]))
        leaves = self._terrain.leaves(doors, np.array([*scene.doors.values()])[doors])
        dx, dy = (leaves[:, 2:4] - leaves[:, :2]).T
        handle = self._leaves
        handle.batched_positions = np.column_stack([leaves[:, 0] + dx / 2, leaves[:, 1] + dy / 2, leaves[:, BOTTOM]])
        handle.batched_wxyzs = shapes.about_z(np.arctan2(dy, dx)).astype(np.float32)
        widths = np.hypot(dx, dy).clip(_POST_WIDTH)
        handle.batched_scales = np.column_stack([widths, np.ones((len(dx), 2))]).astype(np.float32)

    def _add_ground(self, api: SceneApi, parent: str, z: float) -> None:
        (left, bottom), (right, top) = self._world.bounds
        api.add_box(
            f"{parent}/ground",
            _FLOOR,
            (right - left, top - bottom, 0.02),
            opacity=None if len(self._floors) == 1 else _SEE_THROUGH,
            position=((left + right) / 2, (bottom + top) / 2, z - 0.02),
            **FLAT,
        )
        lines = shapes.grid(self._world.bounds, z)
        api.add_line_segments(f"{parent}/grid", lines, _GRID, thickness=1.0, thickness_units="screen")


def _walls_on(world: World, floor: int) -> Floats:
    """[w, 6]. A wall that passes through several floors, as a lift's shaft does, is cut into one piece for each."""
    levels = [-np.inf, *(each.z for each in world.floors[1:]), np.inf]
    walls = world.walls.copy()
    walls[:, [BOTTOM, TOP]] = walls[:, [BOTTOM, TOP]].clip(levels[floor], levels[floor + 1])
    return walls[walls[:, BOTTOM] < walls[:, TOP]]
