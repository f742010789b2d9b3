import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from hil.ui.map_floors import floors_of
from tests.plans.ifc_models import Building, rectangle, shell
from tests.plans.support import is_blocked, is_free, read, refusal, run, same_ends, trip


def office(building):
    """Two floors between a foundation and a roof. One wall divides both, and has a door of each sort."""
    building.storey("Foundation", -1.2)
    building.storey("Ceiling", 2.7)
    building.storey("Roof", 6.4)
    outer = shell(building, 0, 3.2)
    building.solid("IfcWall", rectangle(-0.3, -0.3, 12.3, 8.3), 6.2, 1.1, holes=[rectangle(0, 0, 12, 8)])
    building.box("IfcWall", (5.8, 0, 6.2, 8), -1.2, 1.2)
    middle = building.box("IfcWall", (5.9, 0, 6.1, 8), 0, 6.2)
    building.door(middle, (5.7, 1, 7.2, 1.9), 0, "deep")
    building.box("IfcDoor", (6.05, 3, 6.1, 4), 0, 2.1, "uncut")
    building.bare_door(5.9, 5, 3.2, math.pi / 2, 1.2, "bare")
    building.door(outer, (2, -0.4, 3.5, 0.1), 0, "entrance")
    building.opening(middle, (5.8, 6.5, 6.2, 7.5), 0)
    building.box("IfcColumn", (8.5, 3.5, 9.5, 4.5), 0, 3)
    building.box("IfcWall", (2, 6, 4, 6.1), 0, 0.4)
    panes = [building.box("IfcPlate", (x, 6, x + 1, 6.01), 3.2, 2.8) for x in (8, 9.03)]
    building.join(building.add("IfcCurtainWall"), *panes)
    building.box("IfcSpace", (0, 0, 5.9, 8), 0, 2.7, "101", LongName="Office")
    building.box("IfcSpace", (6.1, 0, 12, 8), 0, 2.7, "102", LongName="Office")
    building.solid("IfcSpace", [(0, 0), (5.9, 0), (5.9, 1.2), (1.2, 1.2), (1.2, 8), (0, 8)], 3.2, 2.7, "Lab #2/3")
    building.box("IfcSpace", (6.1, 0, 12, 5), 3.2, 2.7, "")
    return building


@pytest.mark.parametrize(
    ("schema", "unit", "angle", "offset", "origin"),
    [
        ("IFC4", "m", 0, (0, 0, 0), (0, 0)),
        ("IFC2X3", "mm", 0.5, (100, -40, 0), (0, 0)),
        ("IFC2X3", "ft", -2, (0, 0, 0), (0, 0)),
        ("IFC4", "mm", 1, (32_500_015, 5_400_005, 412), (32_500_000, 5_400_000)),
    ],
)
def test_a_building_is_the_same_in_any_schema_unit_and_position(schema, unit, angle, offset, origin):
    building = office(Building(schema, unit, angle, offset))
    source = read(building.save())
    low = offset[2]
    high = low + 3.2

    def at(x, y):
        return np.subtract(building.point(x, y), origin)

    assert [(floor.name, floor.z) for floor in source.world.floors] == [("L0", low), ("L1", pytest.approx(high))]
    doors = {door["id"]: door for door in source.doors}
    assert {name: door["floor"] for name, door in doors.items()} == {
        "deep": "L0",
        "uncut": "L0",
        "entrance": "L0",
        "bare": "L1",
    }
    assert same_ends(doors["deep"], at(6, 1), at(6, 1.9))
    assert same_ends(doors["uncut"], at(6, 3), at(6, 4))
    assert same_ends(doors["bare"], at(6, 5), at(6, 6.2))
    assert same_ends(doors["entrance"], at(2, -0.15), at(3.5, -0.15))
    for z, gaps in ((low, {1.5, 3.5, 7}), (high, {5.5})):
        assert {y for y in (0.5, 1.5, 2.5, 3.5, 5.5, 7) if not is_blocked(source, at(5, y), at(7, y), z)} == gaps
    assert is_blocked(source, at(3, 5), at(3, 7), low)
    assert is_blocked(source, at(9.015, 5), at(9.015, 7), high)
    assert not is_blocked(source, at(9.015, 5), at(9.015, 7), low)
    assert (is_free(source, at(9, 4), low), is_free(source, at(9, 4), high)) == (False, True)
    places = source.world.places
    assert list(places) == ["101", "Office", "102", "Office-2", "Lab -2-3", "room"]
    assert places["101"] == places["Office"] == pytest.approx((*at(2.95, 4), low), abs=0.02)
    assert math.dist(places["102"][:2], at(9, 4)) > 1
    assert math.dist(places["Lab -2-3"][:2], at(0.7, 0.7)) < 0.1
    assert any("'Foundation', 'Ceiling', 'Roof'" in note for note in source.notes)
    assert any(f"[{origin[0]}, {origin[1]}]" in note for note in source.notes) == any(origin)


def test_the_duplex_has_its_known_doors_and_a_robot_drives_through_them(reference_data):
    path = reference_data / "buildings" / "duplex.ifc"
    source = read(path)
    assert Counter(door["floor"] for door in source.doors) == {"Level 1": 6, "Level 2": 8}
    assert [floor.z for floor in source.world.floors] == [0, 3.1]
    assert "57 walls" in source.description
    assert not is_free(source, (7.9, -10), 3.1)  # over the stairs
    assert run(trip(path, "Bedroom 1", "Bedroom 2")).verdict == "pass"
    assert run(trip(path, "A102", "A104")).verdict == "pass"


def test_storeys_may_state_their_height_as_an_elevation_alone():
    for is_placed in (False, True):
        building = Building(unit="mm")
        shell(building, 0.3, 2.8)
        for storey in building.file.by_type("IfcBuildingStorey"):
            storey.ObjectPlacement = building.place(storey, 0, 0, 0).ObjectPlacement if is_placed else None
        assert [floor.z for floor in read(building.save()).world.floors] == pytest.approx([0.3, 2.8], abs=0.002)


def test_a_storey_that_is_too_near_to_another_is_named_and_its_door_is_no_gap():
    building = Building()
    wall = shell(building, 0)
    building.storey("Landing", 1.2)
    for x, z in ((1, 0), (3, 0), (5, 1.2)):
        building.door(wall, (x, -0.3, x + 1, 0), z)
    source = read(building.save())
    assert [door["id"] for door in source.doors] == ["door", "door-2"]
    assert is_blocked(source, (5.5, 1), (5.5, -1))
    assert any("'Landing' has doors, but is no floor" in note for note in source.notes)


def test_a_floor_ends_where_its_slabs_do():
    building = Building()
    shell(building, -3, 0, 3)
    building.solid("IfcSlab", rectangle(0, 0, 12, 8), -0.2, 0.2, holes=[rectangle(1, 1, 3, 3)])
    building.box("IfcSlab", (0, 0, 4, 8), 2.8, 0.2)
    building.box("IfcSlab", (4.02, 0, 8, 8), 2.8, 0.2)
    source = read(building.save())
    points = [(2, 2), (6, 6), (10, 4), (13, 4)]
    free = [[is_free(source, point, z) for point in points] for z in (-3, 0, 3)]
    assert free == [[True, True, True, True], [False, True, True, True], [True, True, False, False]]
    assert is_blocked(source, (7, 4), (9, 4), 3)
    assert not is_blocked(source, (3, 4), (5, 4), 3)


@pytest.mark.parametrize("height", [-1.4, 0.8, 1.4])
def test_nobody_drives_onto_a_split_level(height):
    building = Building()
    building.door(shell(building, 0), (1, -0.3, 2, 0), 0)
    building.box("IfcSlab", (-2, -2, 14, 10), -2.2, 0.2)  # The foundation reaches under the land outside.
    for name, sides, z in (("hall", (0, 0, 6, 8), 0), ("landing", (6, 0, 12, 8), height)):
        building.box("IfcSlab", sides, z - 0.2, 0.2)
        building.box("IfcSpace", sides, z, 2.5, name)
    source = read(building.save())
    assert [is_free(source, point) for point in ((3, 4), (9, 4), (1.5, -0.8))] == [True, False, True]
    assert is_blocked(source, (5, 4), (7, 4))
    assert not is_blocked(source, (1.5, 1), (1.5, -1))
    assert source.notes == ["b.ifc: spaces that are level with no floor are left out: 'landing'"]


def test_a_wing_that_is_a_step_higher_is_on_the_same_floor_and_a_note_says_so():
    building = Building()
    wall = shell(building, 0)
    building.storey("Wing", 0.4)
    building.box("IfcSlab", (6, 0, 12, 8), 0, 0.4)
    for x, z in ((1, 0), (3, 0), (8, 0.4)):
        building.door(wall, (x, -0.3, x + 1, 0), z)
    source = read(building.save())
    assert (len(source.doors), is_free(source, (9, 4))) == (3, True)
    assert source.notes == ["b.ifc: 'L0' is read as level, although slabs or doors lie up to 0.4 m above it"]


def test_other_parts_of_the_structure_are_in_the_way_but_make_no_floor():
    building = Building()
    shell(building, 0)
    building.storey("Roof", 3)
    building.box("IfcChimney", (1, 1, 2, 2), 0, 6)
    building.box("IfcFooting", (3, 1, 4, 2), -1, 1.5)
    building.box("IfcTransportElement", (5, 1, 6, 2), 0, 3, PredefinedType="ESCALATOR")
    building.box("IfcBeam", (7, 1, 8, 2), 0.5, 0.3)
    building.box("IfcBeam", (9, 1, 10, 2), 2.5, 0.3)
    source = read(building.save())
    assert len(source.world.floors) == 1
    assert [is_free(source, (x + 0.5, 1.5)) for x in (1, 3, 5, 7, 9)] == [False, False, False, False, True]


def with_a_lift(sort, schema="IFC4"):
    """A shaft in a corner, open to the west on the first two of three floors."""
    building = Building(schema, "mm", angle=0.4)
    shell(building, 0, 3, 6)
    front = building.box("IfcWall", (9.6, 5.6, 9.8, 8), 0, 9)
    building.box("IfcWall", (9.6, 5.6, 12, 5.8), 0, 9)
    for z in (0, 3):
        building.box("IfcSpace", (0, 0, 9, 8), z, 2.7, f"hall-{z}")
        building.solid("IfcSlab", rectangle(0, 0, 12, 8), z - 0.2, 0.2, holes=[rectangle(9.8, 5.8, 11.99, 7.99)])
        (building.opening if sort == "proxy" else building.door)(front, (9.5, 6.3, 9.9, 7.4), z)
        if sort == "spaces":
            building.box("IfcSpace", (9.8, 5.8, 12, 8), z, 2.7, f"E{z}", LongName="Elevator")
            building.box("IfcSpace", (7, 5.8, 9.6, 8), z, 2.7, f"V{z}", LongName="Elevator Lobby")
    if sort == "element":
        kind = {"PredefinedType" if schema == "IFC4" else "OperationType": "ELEVATOR"}
        building.box("IfcTransportElement", (9.9, 5.9, 11.9, 7.9), 0, 2.3, "Elevator", **kind)
        building.box("IfcTransportElement", (1, 6, 5, 7.5), 0, 4, "up", **dict.fromkeys(kind, "ESCALATOR"))
    if sort == "proxy":
        building.box("IfcBuildingElementProxy", (9.9, 5.9, 11.9, 7.9), 0, 9, "Elevator")
    return building


@pytest.mark.parametrize(
    ("sort", "schema"), [("element", "IFC4"), ("element", "IFC2X3"), ("proxy", "IFC2X3"), ("spaces", "IFC4")]
)
def test_a_robot_rides_a_lift(sort, schema):
    path = with_a_lift(sort, schema).save()
    source = read(path)
    [lift] = source.lifts
    assert (lift["id"], lift["floors"], source.doors) == ("Elevator", ["L0", "L1"], [])
    assert math.remainder(lift["heading"] - 0.4 - math.pi, math.tau) == pytest.approx(0, abs=0.001)
    assert lift["door_width"] == pytest.approx(1.1, abs=0.02)
    assert math.dist(*floors_of(source)[0].lift_doors[0]) == pytest.approx(1.1, abs=0.02)
    data = trip(path, "hall-0", "hall-3", duration=120)
    data["checks"].append({"lift": {"agent": "Elevator"}})
    assert run(data).verdict == "pass"


def test_a_lift_without_a_shaft_opens_into_the_building():
    building = Building("IFC4X3")
    shell(building, 0, 3)
    building.box("IfcTransportElement", (10, 6, 12, 8), 0, 2.3, "L")
    for z in (0, 3):
        building.box("IfcSpace", (0, 0, 9, 8), z, 2.7, f"hall-{z}")
    assert run(trip(building.save(), "hall-0", "hall-3", duration=120)).verdict == "pass"


def test_what_cannot_be_used_is_named():
    building = Building()
    shell(building, 0, 3)
    building.solid("IfcWall", rectangle(4, 4, 7, 7), 0, 6, holes=[rectangle(4.2, 4.2, 6.8, 6.8)])
    building.box("IfcTransportElement", (4.3, 4.3, 6.7, 6.7), 0, 6, "walled in")
    building.add("IfcTransportElement", "planned")
    building.add("IfcDoor", "ghost")
    building.add("IfcSpace", "void")
    building.box("IfcWall", (1, 1, 2, 2), 0, 3, "broken").Representation.Representations[0].Items = []
    source = read(building.save())
    assert source.fixtures == []
    for name in ("walled in", "planned", "ghost", "void", "broken"):
        assert any(f"'{name}'" in note and "left out" in note for note in source.notes)


def test_a_model_that_is_no_building_is_refused():
    building = Building(unit=None)
    shell(building, 0)
    assert "states no unit of length" in refusal(building.save())
    building = Building()
    building.box("IfcWall", (0, 0, 5, 0.2), 0, 3)
    assert "has no storeys" in refusal(building.save())
    building.storey("high", 20)
    assert "no wall stands at the height of a storey ('high')" in refusal(building.save())
    building.box("IfcWall", (0, 0, 5000, 0.2), 0, 3)
    assert "span 5,000 by 0 m, which is over the limit" in refusal(building.save())
    for wall in building.file.by_type("IfcWall"):
        wall.Representation = None
    assert "has no walls" in refusal(building.save())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not an IFC model"),
        (lambda text: text.replace("'IFC4'", "'AUTOMOTIVE_DESIGN'"), "FILE_SCHEMA is not IFC"),
        (lambda text: text.replace("'IFC4'", "'IFC9'"), "Unsupported schema"),
        (lambda text: "%PDF-1.4\n", "is a PDF document"),
    ],
)
def test_a_damaged_file_is_refused(change, message):
    building = Building()
    shell(building, 0)
    path = Path(building.save())
    path.write_text(change(path.read_text()))
    assert message in refusal(path)


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "Café 室"), ("utf-8-sig", "Küche"), ("cp1252", "Küche")])
def test_names_that_are_not_escaped_keep_their_letters(encoding, name):
    building = Building()
    shell(building, 0)
    building.box("IfcSpace", (0, 0, 12, 8), 0, 2.7, "NAME")
    path = Path(building.save())
    path.write_text(path.read_text().replace("'NAME'", f"'{name}'"), encoding)
    assert list(read(path).world.places) == [name]


def test_a_file_past_the_limit_is_not_read():
    with Path("b.ifc").open("wb") as file:
        file.truncate(200_000_001)
    assert "over the limit of 200 MB" in refusal("b.ifc")
