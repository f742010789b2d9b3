"""A model of several parts looks the same on an agent as it does as the world."""

import io
import math

import numpy as np
import pytest
import trimesh
from PIL import Image
from trimesh.transformations import translation_matrix
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

import hil
from hil.ui.viewer.packing import as_pieces
from tests.support import room, wait_for
from tests.viewer.pages import choose, field, of_hue, picture, shows, viewing

COLOURS = ("red", "lime", "blue", "yellow", "magenta")


def box(bounds):
    """Its edges are sharp, as a modelling program exports them."""
    mesh = trimesh.creation.box(bounds=bounds)
    mesh.unmerge_vertices()
    return mesh


def plain(mesh, colour):
    mesh.visual = TextureVisuals(material=PBRMaterial(baseColorFactor=colour, metallicFactor=0))
    return mesh


def car():
    """Four smooth wheels that share a mesh, of which two are mirrored; a plain part; two textured, two painted."""
    scene = trimesh.Scene()
    scene.add_geometry(plain(box([[-1, 0, -1.5], [1, 1.2, 1.5]]), (0, 4, 60)))
    scene.geometry["wheel"] = plain(trimesh.creation.icosphere(1, radius=0.5), (90, 0, 0))
    scene.graph.update("axles", matrix=translation_matrix([0, 0.5, 0]))
    for x in (-1, 1):
        for z in (-1, 1):
            matrix = translation_matrix([1.8 * x, 0, z]) @ np.diag([x, 1, 1.4, 1])
            scene.graph.update(f"wheel {x} {z}", "axles", matrix=matrix, geometry="wheel")
    roof = box([[-0.8, 1.2, -1], [0.8, 1.4, 0.5]])
    texture = Image.new("RGB", (16, 16), "green")
    texture.paste("olive", (0, 0, 8, 16))
    material = PBRMaterial(baseColorTexture=texture, metallicFactor=0)
    roof.visual = TextureVisuals(uv=(roof.vertices[:, [0, 2]] + 1) / 2, material=material)
    scene.add_geometry(roof, geom_name="roof")
    bumper = box([[-1, 0, 1.8], [1, 0.5, 2.4]])
    bumper.visual.vertex_colors = (255, 0, 255, 255)
    scene.add_geometry(bumper, geom_name="bumper")
    scene.graph.update("second roof", matrix=translation_matrix([0, 0.6, -1.2]), geometry="roof")
    scene.graph.update("second bumper", matrix=translation_matrix([0, 0, -4.2]), geometry="bumper")
    return scene.export(file_type="glb", include_normals=True)


def test_each_piece_of_a_model_is_one_mesh():
    """A clickable piece of several crashed about one page in fifteen, as it loaded."""
    model = trimesh.load_scene(io.BytesIO(car()), "glb")
    pieces = [trimesh.load_scene(io.BytesIO(piece), "glb") for piece in as_pieces(model)]
    assert [len(piece.graph.nodes_geometry) for piece in pieces] == [1, 1, 1, 1]
    assert sum(piece.area for piece in pieces) == pytest.approx(model.to_mesh().area)


def test_a_model_with_shared_and_textured_parts_is_drawn_on_an_agent_as_it_is_as_the_world(page, write, tmp_path):
    (tmp_path / "car.glb").write_bytes(car())
    # `inside` is hidden in the world's model, and lets the camera see that from where it sees the agent's.
    inside = {"id": "inside", "kind": "robot", "at": [0, 0], "height": 1}
    driven = {"id": "car", "kind": "robot", "at": [500, 0], "height": 1, "heading": -math.pi / 2}
    scenario = room(inside, driven, duration="0.2s") | {"world": {"bounds": [[-10, -10], [510, 10]]}}
    hil.Run(write("s.yaml", scenario), record="r.mcap").wait()

    def parts():
        image = picture(page)
        return np.array([of_hue(image, colour) for colour in COLOURS]), np.asarray(image, int)

    def whole():
        masks, pixels = parts()
        return (masks, pixels) if masks.sum(axis=(1, 2)).min() > 300 and (parts()[1] == pixels).all() else None

    with viewing(page, "r.mcap", "--model", "world=car.glb", "--model", "car=car.glb"):
        field(page, "Names").uncheck()
        choose(page, "Camera", "follow")
        world_masks, world_pixels = wait_for(whole, 60)
        choose(page, "Agent", "car")
        shows(page, "Robot at 500.0")
        page.evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        masks, pixels = wait_for(whole, 60)
    assert ((masks != world_masks).sum(axis=(1, 2)) < 0.02 * world_masks.sum(axis=(1, 2))).all()
    assert abs(pixels - world_pixels)[world_masks.any(axis=0)].mean() < 2
