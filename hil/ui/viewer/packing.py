"""Writes a model as binary glTF, whole or in pieces that viser can repeat for each body.

To repeat a model, viser merges its meshes. It moves each mesh in place, so one that several nodes share ends up in one
spot. And it can merge only meshes whose vertices have the same attributes. So in a piece, each part has a mesh of its
own, which is where it belongs already, and all have the same attributes.
"""

import json
from collections import defaultdict

import numpy as np
import trimesh

from hil.core.arrays import Floats

_JSON_START = 20  # bytes into a binary glTF file. Its length and its type come before it, in four bytes each.

_Attributes = frozenset[tuple[str, str, int]]  # each with its name, its shape and its type of number


def as_glb(scene: trimesh.Scene, with_normals: bool | None = None) -> bytes:
    """By default, a mesh has normals if it had them in its file."""
    return bytes(scene.export(file_type="glb", include_normals=with_normals))  # type: ignore[no-untyped-call]


def as_pieces(scene: trimesh.Scene) -> list[bytes]:
    """Lines and points are left out, because viser repeats only surfaces."""
    attributes = _attributes_by_mesh(as_glb(scene))
    pieces = defaultdict[_Attributes, trimesh.Scene](trimesh.Scene)
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        mesh = scene.geometry[name]
        # Exporters hide a part by scaling it to nothing.
        if isinstance(mesh, trimesh.Trimesh) and name in attributes and transform[:3, :3].any():
            pieces[attributes[name]].add_geometry(_placed(mesh, transform))
    if not pieces:
        raise ValueError("it has no surfaces")
    # viser works out normals anew, but shades a mesh smoothly only if it came with some.
    return [as_glb(piece, any(name == "NORMAL" for name, _, _ in shared)) for shared, piece in pieces.items()]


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


def _placed(mesh: trimesh.Trimesh, transform: Floats) -> trimesh.Trimesh:
    linear = transform[:3, :3]
    faces = mesh.faces[:, ::-1] if np.linalg.det(linear) < 0 else mesh.faces  # A mirror turns them inside out.
    vertices = mesh.vertices @ linear.T + transform[:3, 3]
    return trimesh.Trimesh(vertices, faces, visual=mesh.visual, process=False)
