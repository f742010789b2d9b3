"""Writes a model as binary glTF, whole or in pieces that viser can repeat for each body.

A piece is one mesh: all the parts that have the same material, each where it belongs. viser cannot repeat a file of
several. It would put the parts that share a mesh in one spot, and the page can crash if they are clickable.
"""

import json
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import trimesh
from trimesh.visual import ColorVisuals, TextureVisuals

from hil.core.arrays import Floats, Ints

_JSON_START = 20  # bytes into a binary glTF file. Its length and its type come before it, in four bytes each.

_Attributes = frozenset[tuple[str, str, int]]  # each with its name, its shape and its type of number


class _Part(NamedTuple):
    vertices: Floats
    faces: Ints
    visual: Any


def as_glb(scene: trimesh.Scene, with_normals: bool | None = None) -> bytes:
    """By default, a mesh has normals if it had them in its file."""
    return bytes(scene.export(file_type="glb", include_normals=with_normals))  # type: ignore[no-untyped-call]


def as_pieces(scene: trimesh.Scene) -> list[bytes]:
    """Lines and points are left out, because viser repeats only surfaces."""
    attributes = _attributes_by_mesh(as_glb(scene))
    pieces = defaultdict[tuple[_Attributes, int], list[_Part]](list)
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        mesh = scene.geometry[name]
        # Exporters hide a part by scaling it to nothing.
        if isinstance(mesh, trimesh.Trimesh) and name in attributes and transform[:3, :3].any():
            material = getattr(mesh.visual, "material", None)
            pieces[attributes[name], id(material)].append(_placed(mesh, transform))
    if not pieces:
        raise ValueError("it has no surfaces")
    # viser works out normals anew, but shades a mesh smoothly only if it came with some.
    return [
        as_glb(trimesh.Scene(_joined(parts)), with_normals=any(name == "NORMAL" for name, _, _ in shared))
        for (shared, _), parts in pieces.items()
    ]


def _attributes_by_mesh(glb: bytes) -> dict[str, _Attributes]:
    length = int.from_bytes(glb[_JSON_START - 8 : _JSON_START - 4], "little")
    tree = json.loads(glb[_JSON_START : _JSON_START + length])
    return {
        mesh["name"]: frozenset(
            (name, tree["accessors"][index]["type"], tree["accessors"][index]["componentType"])
            for name, index in mesh["primitives"][0]["attributes"].items()
        )
        for mesh in tree.get("meshes", ())
    }


def _placed(mesh: trimesh.Trimesh, transform: Floats) -> _Part:
    linear = transform[:3, :3]
    faces = mesh.faces[:, ::-1] if np.linalg.det(linear) < 0 else mesh.faces  # A mirror turns them inside out.
    return _Part(mesh.vertices @ linear.T + transform[:3, 3], faces, mesh.visual)


def _joined(parts: list[_Part]) -> trimesh.Trimesh:
    """trimesh's own `concatenate` would repack the texture, which spoils one that repeats."""
    vertices, faces, visuals = zip(*parts, strict=True)
    visual: ColorVisuals | TextureVisuals | None = None
    if isinstance(visuals[0], TextureVisuals):
        visual = TextureVisuals(material=visuals[0].material)  # type: ignore[no-untyped-call]
        for name in visuals[0].vertex_attributes:
            visual.vertex_attributes[name] = np.vstack([each.vertex_attributes[name] for each in visuals])
    elif visuals[0].defined:
        visual = ColorVisuals(vertex_colors=np.vstack([each.vertex_colors for each in visuals]))
    return trimesh.Trimesh(*trimesh.util.append_faces(vertices, faces), visual=visual, process=False)
