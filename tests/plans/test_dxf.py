import math
from pathlib import Path

import ezdxf
import numpy as np
import pytest

from tests.plans.support import is_blocked, read, refusal, run, same_ends, trip

QUARTER = math.tan(math.pi / 8)  # the bulge of a quarter circle


def drawing(units=6, version="R2010"):
    document = ezdxf.new(version, units=units)
    return document, document.modelspace()


def saved(document, name="plan.dxf", **options):
    document.saveas(name, **options)
    return name


def box(space, left, bottom, right, top, layer="WALLS"):
    corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
    space.add_polyline2d(corners, close=True, dxfattribs={"layer": layer})


def two_rooms(gap=(2, 2.9), layer="WALLS"):
    """A wall from x = 4.9 to 5.1 divides them."""
    document, space = drawing()
    box(space, 0, 0, 10, 6, layer)
    for bottom, top in [(0, gap[0]), (gap[1], 6)] if gap else [(0, 6)]:
        box(space, 4.9, bottom, 5.1, top, layer)
    return document, space


def swing(space, hinge, radius, start, opens_to, layer="DOORS"):
    """The arc runs a quarter turn from `start`, and the leaf points to `opens_to`, both in degrees."""
    space.add_arc(hinge, radius, start, start + 90, dxfattribs={"layer": layer})
    if opens_to is not None:
        tip = np.add(hinge, [radius * math.cos(math.radians(opens_to)), radius * math.sin(math.radians(opens_to))])
        space.add_line(hinge, tip, dxfattribs={"layer": layer})


def in_a_block(space, **placement):
    """A door 1 wide that is shut along x, in a block within a block."""
    swing(space.doc.blocks.new("leaf", base_point=(7, 7)), (7, 7), 1, 0, 90, "0")
    space.doc.blocks.new("door").add_blockref("leaf", (0, 0))
    space.add_blockref("door", placement.pop("at"), {"layer": "A-DOOR", "yscale": 0.9, "xscale": 0.9} | placement)


SYMBOLS = {
    "line": lambda space: space.add_line((5, 2), (5, 2.9), {"layer": "DOORS"}),
    "rectangle": lambda space: box(space, 4.9, 2, 5.1, 2.9, "Doors"),
    "swing": lambda space: swing(space, (5.1, 2), 0.9, 0, 0),
    "swing without a leaf": lambda space: swing(space, (4.9, 2.9), 0.9, 180, None),
    "swing in a frame": lambda space: swing(space, (5.1, 2.05), 0.8, 0, 0),
    "swing on the walls' layer": lambda space: swing(space, (5.1, 2), 0.9, 0, 0, "WALLS"),
    "both ways": lambda space: space.add_arc((5, 2), 0.9, 0, 180, dxfattribs={"layer": "DOORS"}),
    "double": lambda space: (swing(space, (5.1, 2), 0.45, 0, 0), swing(space, (5.1, 2.9), 0.45, 270, 0)),
    "bulge": lambda space: space.add_lwpolyline(
        [(5.1, 2, 0), (6, 2, QUARTER), (5.1, 2.9, 0)], "xyb", dxfattribs={"layer": "DOORS"}
    ),
    "short lines": lambda space: space.add_lwpolyline(
        [(5.1, 2), *((5.1 + 0.9 * math.cos(a), 2 + 0.9 * math.sin(a)) for a in np.linspace(0, math.pi / 2, 9))],
        dxfattribs={"layer": "DOORS"},
    ),
    "folding": lambda space: [
        space.add_lwpolyline([(5.1, y), (5.45, y + step), (5.1, y + 2 * step)], dxfattribs={"layer": "DOORS"})
        for y, step in ((2, 0.15), (2.9, -0.15))
    ],
    "half open": lambda space: [space.add_line((5, y), (5, y + 0.3), {"layer": "DOORS"}) for y in (2, 2.6)],
    "block": lambda space: in_a_block(space, at=(4.9, 2), rotation=90),
    "mirrored block": lambda space: in_a_block(space, at=(4.9, 2.9), rotation=90, xscale=-0.9),
    "block seen from below": lambda space: in_a_block(space, at=(-5.1, 2), rotation=90, extrusion=(0, 0, -1)),
    "stretched block": lambda space: in_a_block(space, at=(4.9, 2), rotation=90, yscale=0.8),
}


@pytest.mark.parametrize("symbol", SYMBOLS)
def test_a_door_symbol_becomes_a_doorway_and_no_wall(symbol):
    document, space = two_rooms()
    SYMBOLS[symbol](space)
    source = read(saved(document))
    [door] = source.doors
    assert same_ends(door, (5, 2), (5, 2.9)), door
    assert not is_blocked(source, (3, 2.45), (7, 2.45))
    assert not is_blocked(source, (5.5, 1), (5.5, 4))
    assert is_blocked(source, (3, 1.9), (7, 1.9))


@pytest.mark.parametrize("symbol", ["line", "swing", "block"])
def test_a_wall_that_is_drawn_through_a_door_gets_a_gap(symbol):
    document, space = two_rooms(gap=None)
    SYMBOLS[symbol](space)
    source = read(saved(document))
    assert same_ends(source.doors[0], (5, 2), (5, 2.9))
    assert [is_blocked(source, (3, y), (7, y)) for y in (1.95, 2.45, 2.95)] == [True, False, True]
    assert is_blocked(source, (5, 2.45), (5, 4))


def test_lines_that_end_freely_are_no_door():
    document, space = two_rooms(gap=None)
    space.add_lwpolyline([(5.1, 2), (5.5, 2.2), (5.5, 2.5)], dxfattribs={"layer": "DOORS"})
    source = read(saved(document))
    assert source.doors == []
    assert all(is_blocked(source, (3, y), (7, y)) for y in np.arange(1.5, 3, 0.1))
    assert "do not reach from wall to wall" in source.notes[0]


@pytest.mark.parametrize("version", ["R2000", "R2018"])
@pytest.mark.parametrize(
    ("start", "end"), [(b"", b"\r\n"), (b"", b" \t\r\n"), (b"\xef\xbb\xbf", b"\n"), (b"\n", b"\n")]
)
def test_white_space_and_a_byte_order_mark_change_nothing(version, start, end):
    document, space = drawing(version=version)
    box(space, 0, 0, 10, 6)
    space.add_text("Küche", dxfattribs={"layer": "ROOMS", "insert": (4, 3)})
    Path("edited.dxf").write_bytes(start + Path(saved(document)).read_bytes().replace(b"\n", end))
    source = read("edited.dxf")
    assert (source.world.places, source.world.bounds) == ({"Küche": (4, 3, 0)}, ((-1, -1), (11, 7)))


def test_a_door_in_a_corner_does_not_open_the_wall_that_its_leaf_rests_on():
    document, space = drawing()
    box(space, 0, 0, 10, 6)
    space.add_line((5, 0.9), (5, 6), {"layer": "WALLS"})
    swing(space, (5, 0), 0.9, 0, None)
    source = read(saved(document))
    assert same_ends(source.doors[0], (5, 0), (5, 0.9))
    assert all(is_blocked(source, (x, 0.5), (x, -0.5)) for x in (4.99, 5, 5.01, 5.5))


def test_two_doors_that_face_each_other_are_not_one_double_door():
    document, space = two_rooms()
    box(space, 6.9, 0, 7.1, 2)
    box(space, 6.9, 2.9, 7.1, 6)
    swing(space, (5.1, 2), 0.9, 0, 0)
    swing(space, (6.9, 2), 0.9, 90, 180)
    first, second = read(saved(document)).doors
    assert same_ends(first, (5, 2), (5, 2.9))
    assert same_ends(second, (7, 2), (7, 2.9))


@pytest.mark.parametrize(("units", "scale", "form"), [(4, 1000, "asc"), (1, 1 / 0.0254, "bin"), (6, 1, "asc")])
def test_curves_and_blocks(units, scale, form):
    document, space = drawing(units)
    plan = document.blocks.new("plan")
    plan.add_lwpolyline([(0, 0, 0), (10, 0, 1), (10, 6, 0), (0, 6, 0)], "xyb", close=True)
    plan.add_arc((2, 2), 1, 90, 180)
    plan.add_lwpolyline([(4, 5), (6, 5)], dxfattribs={"const_width": 0.4})
    plan.add_line((8, 0), (8, 6), {"layer": "FURNITURE"})
    document.blocks.new("column").add_circle((0, 0), 1)
    plan.add_blockref("column", (5, 2), {"xscale": 0.5, "yscale": 0.25}).grid((1, 2), (1, 2))
    space.add_blockref("plan", (0, 0), {"layer": "A-WALL", "xscale": -scale, "yscale": scale})
    source = read(saved(document, fmt=form))
    assert np.allclose(source.world.bounds, [(-14, -1), (1, 7)], atol=0.01)
    reaches = {(-12, 3): (-1, 0), (-2, 2): (0.707, 0.707), (-5, 2): (-0.5, 0), (-7, 2): (0, 0.25), (-5, 5): (0, 0.2)}
    for start, offset in reaches.items():
        ends = [np.add(start, np.multiply(offset, share)) for share in (0.95, 1.05)]
        assert [is_blocked(source, start, end) for end in ends] == [False, True], start
    assert not is_blocked(source, (-7.8, 4), (-9, 4))
    assert source.notes == ["plan.dxf: what is drawn on these layers is no obstacle: 'FURNITURE'"]


def test_texts_name_places_between_which_a_robot_drives():
    document, space = two_rooms()
    SYMBOLS["swing"](space)
    space.add_text("K\\U+00FCche", dxfattribs={"layer": "ROOMS", "insert": (4.85, 5)})
    space.add_mtext("{\\fArial|b1;Office}\\P12 m2", {"layer": "ROOMS", "insert": (8, 4)})
    space.add_blockref(document.blocks.new("tag").name, (8, 1), {"layer": "ROOMS"}).add_attrib("N", "Office", (8, 1))
    space.add_text("Ground floor", dxfattribs={"layer": "ROOMS", "insert": (5, -3)})
    space.add_text("4.90", dxfattribs={"layer": "DIMS", "insert": (2, 2)})
    places = read(saved(document)).world.places
    assert (places["Office"], places["Office-2"], len(places)) == ((8, 1, 0), (8, 4, 0), 3)
    assert places["Küche"][0] < 4.5
    assert run(trip("plan.dxf", "Küche", "Office")).verdict == "pass"


@pytest.mark.parametrize(
    ("layers", "chosen"),
    [
        (["A-WALL-EXTR", "A-WALL-INTR", "A-WALL-PATT", "A-WALL-DEMO", "S-COLS"], "A-WALL-EXTR, A-WALL-INTR, S-COLS"),
        (["A-WALL", "A-FLOR-STRS", "A-FLOR-STRS-OVHD"], "A-WALL, A-FLOR-STRS"),
        (["Walls_Ground", "Wallpaper"], "Walls_Ground"),
        (["base$0$A-WALL", "WALLS-FROZEN"], "base$0$A-WALL"),
    ],
)
def test_conventional_layers_need_not_be_named(layers, chosen):
    document, space = drawing()
    document.layers.add("WALLS-FROZEN").freeze()
    for layer in layers:
        box(space, 0, 0, 5, 5, layer)
    assert read(saved(document)).description == f"a DXF drawing in m: walls from {chosen}"


def test_layers_that_leave_doubt_must_be_named():
    document, space = two_rooms(layer="Mauer")
    space.add_line((5, 2), (5, 2.9), {"layer": "Tuer"})
    path = saved(document)
    assert refusal(path).endswith("`world.layers.walls`, or `hil map --walls`. The layers are: Mauer, Tuer.")
    assert refusal(path, layers={"walls": "Maur"}).endswith("Did you mean 'Mauer'? The layers are: Mauer, Tuer.")
    assert len(read(path, layers={"walls": "MAUER", "doors": ["tuer"]}).doors) == 1
    for layer in ("L1-WALL", "L2-WALL"):
        box(space, 0, 0, 5, 5, layer)
    assert "which of the layers 'L1-WALL', 'L2-WALL' count" in refusal(saved(document))


def test_a_unit_that_is_missing_or_cannot_be_right_must_be_given():
    for units, version, message in ((0, "R2010", "not state"), (0, "R12", "not state"), (6, "R2010", "8,000 by 5,000")):
        document, space = drawing(units, version)
        box(space, 0, 0, 8000, 5000)
        assert message in refusal(saved(document))
        assert "`world.unit`" in refusal("plan.dxf")
        assert read("plan.dxf", unit="mm").world.bounds == ((-1, -1), (9, 6))
    line = "0\nLINE\n8\nWALLS\n10\n0\n20\n0\n11\n9\n21\n0\n"
    Path("plan.dxf").write_text(f"0\nSECTION\n2\nENTITIES\n{line}0\nENDSEC\n0\nEOF\n")
    assert "not state" in refusal("plan.dxf")
    assert "span only 0.009 m" in refusal("plan.dxf", unit="mm")


def test_a_drawing_that_cannot_be_read_is_refused():
    document, space = two_rooms()
    content = Path(saved(document)).read_bytes()
    for damaged, message in ((content[: len(content) // 2], "cut short"), (b"hello\n", "not a DXF drawing")):
        Path("bad.dxf").write_bytes(damaged)
        assert message in refusal("bad.dxf")
    block = document.blocks.new("many")
    block.add_line((0, 0), (1, 1))
    space.add_blockref("many", (0, 0)).grid((1000, 1000), (1, 1))
    assert "over the limit of 500,000 entities" in refusal(saved(document))
    block.add_blockref("many", (0, 0))
    assert "a block holds itself" in refusal(saved(document))
