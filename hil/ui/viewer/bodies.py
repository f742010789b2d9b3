"""The moving agents. All that look alike are one instanced mesh, so a crowd costs the browser one draw call."""

from collections.abc import Callable, Set
from typing import NamedTuple

import numpy as np
from viser import BatchedGlbHandle, BatchedMeshHandle, LabelHandle, SceneApi

from hil.core.arrays import Flags, Ints
from hil.core.messages import HEADING, POSITION, Source, Z
from hil.core.scenario import Entry, Scenario
from hil.core.scene import Scene
from hil.models.participant.protocol import participants
from hil.ui.viewer import shapes
from hil.ui.viewer.view import FLAT, ROOT, View

# viser takes the colours of instances as linear, so they come out lighter than these numbers suggest.
_COLOURS = {"pedestrian": (23, 82, 184), "robot": (207, 64, 1)}
_OTHER = (68, 79, 15)
_PARTICIPANT = (156, 20, 104)
_REAL = (150, 2, 2)
_ARROW = (30, 10, 0)
_STALE = (20, 20, 20)
_MOST_LABELS = 40
_POINT = 0.12  # metres; the size at which an agent without a body is drawn


class _Look(NamedTuple):
    """The bodies that share a mesh."""

    members: Flags
    """By agent number."""
    solid: BatchedMeshHandle
    hollow: BatchedMeshHandle
    arrow: BatchedMeshHandle | None = None


class Bodies:
    def __init__(
        self, api: SceneApi, scenario: Scenario, models: dict[str, list[bytes]], on_pick: Callable[[str], None]
    ) -> None:
        self._api = api
        self._scenario = scenario
        self._on_pick = on_pick
        entries = scenario.entries
        by_agent = scenario.entry_numbers
        self._colours = np.array([_COLOURS.get(entry.kind, _OTHER) for entry in entries], np.uint8)[by_agent]
        self._colours[[scenario.numbers[name] for name in participants(scenario)]] = _PARTICIPANT
        self._sizes = (
            np.column_stack([scenario.radii, scenario.radii, scenario.heights]).clip(_POINT).astype(np.float32)
        )
        self._scales = np.where(scenario.has_footprint[:, None], np.float32(1), self._sizes)
        is_real = np.array([entry.real for entry in entries])[by_agent]
        self._model_names = np.array([_model_name(entry, models) for entry in entries])[by_agent]
        self._named = [e.names[0] for e in entries if e.moves and len(e.names) == 1][:_MOST_LABELS]
        self._labels: dict[str, LabelHandle] = {}
        self._drawn: dict[str, Ints] = {}
        """By node, the agent that each instance is."""
        is_person = np.array([entry.kind == "pedestrian" for entry in entries])[by_agent]
        is_disc = ~scenario.has_footprint
        self._looks = [
            self._add_look("people", shapes.person(), is_person),
            self._add_look("machines", shapes.machine(), is_disc & ~is_person),
        ]
        self._rings = [(self._add("rings", shapes.ring(), _REAL), is_disc & is_real)]
        for entry in entries:
            if entry.footprint:
                self._add_footprint(entry)
        pieces = [(name, piece) for name, model in models.items() for piece in model]
        self._models = [(name, self._add_piece(number, piece)) for number, (name, piece) in enumerate(pieces)]
        meshes = [mesh for look in self._looks for mesh in (look.solid, look.hollow)]
        for handle in (*meshes, *(piece for _, piece in self._models)):
            handle.on_click(lambda event: self._pick(event.target.name, event.instance_index))

    def show(self, scene: Scene, view: View, marked: Set[str] = frozenset()) -> None:
        """The `marked` agents have their names drawn elsewhere."""
        is_shown = view.includes(self._scenario.world, scene.motion[:, Z])
        if view.is_first_person:
            is_shown &= scene.agents != self._scenario.numbers.get(view.agent or "")
        is_stale = scene.sources == Source.STALE
        model_names = self._model_names[scene.agents]
        for name, model in self._models:
            self._place(model, scene, is_shown & ~is_stale & (model_names == name))
        for members, solid, hollow, arrow in self._looks:
            is_alike = is_shown & members[scene.agents]
            is_solid = is_alike & ~is_stale & (model_names == "")
            if arrow is not None:
                self._place(arrow, scene, is_solid)
            agents = self._place(solid, scene, is_solid)
            solid.batched_scales = self._scales[agents]
            solid.batched_colors = self._colours[agents]
            hollow.batched_scales = self._scales[self._place(hollow, scene, is_alike & is_stale)]
        for rings, members in self._rings:
            agents = self._place(rings, scene, is_shown & members[scene.agents])
            rings.batched_scales = self._scales[agents][:, 0]
        self._show_labels(scene, view, scene.agents[is_shown], marked)

    def _add_piece(self, number: int, piece: bytes) -> BatchedGlbHandle:
        return self._api.add_batched_glb(
            f"{ROOT}/model-{number}", piece, np.empty((0, 4)), np.empty((0, 3)), lod="off", **FLAT
        )

    def _add_footprint(self, entry: Entry) -> None:
        members = self._scenario.entry_numbers == entry.number
        look = self._add_look(f"prisms-{entry.number}", shapes.prism(entry.shape, entry.height), members)
        arrow = self._add(f"arrows-{entry.number}", shapes.arrow_on(entry.shape, entry.height), _ARROW)
        self._looks.append(look._replace(arrow=arrow))
        if entry.real:
            self._rings.append((self._add(f"rings-{entry.number}", shapes.ring_around(entry.shape), _REAL), members))

    def _add_look(self, name: str, mesh: shapes.Mesh, members: Flags) -> _Look:
        return _Look(members, self._add(name, mesh), self._add(f"stale-{name}", mesh, _STALE, wireframe=True))

    def _add(
        self, name: str, mesh: shapes.Mesh, colour: tuple[int, int, int] = _OTHER, wireframe: bool = False
    ) -> BatchedMeshHandle:
        return self._api.add_batched_meshes_simple(
            f"{ROOT}/{name}", mesh.vertices, mesh.faces, np.empty((0, 4)), np.empty((0, 3)),
            batched_colors=colour, wireframe=wireframe, flat_shading=not wireframe, lod="off", **FLAT,
        )  # fmt: skip

    def _place(self, handle: BatchedMeshHandle | BatchedGlbHandle, scene: Scene, rows: Flags) -> Ints:
        handle.batched_positions = scene.motion[rows, POSITION].astype(np.float32)
        handle.batched_wxyzs = shapes.about_z(scene.motion[rows, HEADING]).astype(np.float32)
        self._drawn[handle.name] = scene.agents[rows]
        return self._drawn[handle.name]

    def _pick(self, node: str, instance: int | None) -> None:
        if instance is not None and instance < len(agents := self._drawn[node]):
            self._on_pick(self._scenario.names[agents[instance]])

    def _show_labels(self, scene: Scene, view: View, shown: Ints, marked: Set[str]) -> None:
        numbers = self._scenario.numbers
        wanted = {*self._named, *filter(None, [view.agent])} if view.shows_names else set()
        wanted = {name for name in wanted if numbers[name] in shown and name not in marked}
        for name in self._labels.keys() - wanted:
            self._labels.pop(name).remove()
        for name in wanted:
            agent = scene[name]
            number = numbers[name]
            if name not in self._labels:
                self._labels[name] = self._api.add_label(f"{ROOT}/name-{number}", name, anchor="bottom-center")
            label = self._labels[name]
            label.text = view.label_of(name, scene)
            label.position = agent.position + np.array([0, 0, self._sizes[number, 2] + 0.1])
            label.depth_test = view.is_first_person


def _model_name(entry: Entry, models: dict[str, list[bytes]]) -> str:
    return next((name for name in (entry.id, entry.kind) if name in models), "")
