"""How an Open-RMF building is aligned, where its floors end, and which of its lifts are used."""

import math

import numpy as np
import pytest

from hil import InputError
from hil.config.document import Document
from hil.config.maps.rmf_alignment import align_levels
from hil.config.maps.rmf_file import Building
from hil.config.scenario import load_scenario
from hil.core.geometry.segments import crossings
from tests.support import Simulated

MEASURED = {"vertices": [[0, 0, 0, ""], [100, 0, 0, ""]], "measurements": [[0, 1, {"distance": [3, 10]}]]}
LIFT = {"x": 11.3, "y": 3, "width": 2, "depth": 2, "doors": {"d": {"x": -1, "y": 0, "width": 1.2}}}
BOTH_LEVELS = {"L1": ["d"], "L2": ["d"]}
HALL = (0, 0, 10, 6)
STANDING = {"id": "r", "kind": "robot", "at": [1, 1]}
CROSSING = {"id": "r", "kind": "robot", "at": [1, 3], "goal": [9, 3], "max_speed": 1}


@pytest.fixture
def scene(write):
    def scene(building, *agents, duration="1s", **more):
        write("b.building.yaml", building)
        return write("s.yaml", {"duration": duration, "world": {"map": "b.building.yaml"}, "agents": agents, **more})

    return scene


def two_drawings(lower, upper, above=(20, 30), **keys):
    vertices = [*MEASURED["vertices"], [*above, 0, "above"]]
    upper_level = MEASURED | {"elevation": 4, "vertices": vertices, "fiducials": upper} | keys
    return {"levels": {"L1": MEASURED | {"fiducials": lower}, "L2": upper_level}}


def level(*floors, holes=(), elevation=0):
    """Floors and holes are rectangles: left, bottom, right, top."""
    rectangles = [*floors, *holes]
    vertices = [[x, y, 0, ""] for a, b, c, d in rectangles for x, y in ((a, b), (a, d), (c, d), (c, b))]
    polygons = [{"vertices": list(range(4 * k, 4 * k + 4))} for k in range(len(rectangles))]
    keys = {"floors": polygons[: len(floors)], "holes": polygons[len(floors) :]}
    return {"elevation": elevation, "vertices": vertices, **keys}


def in_metres(*levels, **keys):
    named = {f"L{number}": each for number, each in enumerate(levels, 1)}
    return {"coordinate_system": "cartesian_meters", "levels": named, **keys}


def with_lift(**keys):
    return in_metres(level(HALL), level(HALL, elevation=4), lifts={"Lift1": LIFT | keys})


def test_fiducials_alone_scale_turn_and_move_a_level(scene):
    """The upper drawing is twice as large and turned by a right angle. Its own measurement is wrong."""
    lower = [[0, 0, "a"], [100, 60, "b"], [5, 5, ""], [9, 9, ""]]
    upper = [[380, 300, "b"], [500, 100, "a"], [70, 70, ""], [1, 1, ""]]
    scenario = load_scenario(scene(two_drawings(lower, upper, (440, 140)), STANDING | {"at": "above"}))
    assert scenario.world.places["above"] == pytest.approx((2, -3, 4))
    assert scenario.warnings == ()


@pytest.mark.parametrize(
    ("lower", "upper", "complaint"),
    [
        ([[0, 0, ""], [100, 60, ""]], [[0, 0, ""], [100, 60, ""]], "It has 0. Name them"),
        ([[0, 0, "a"], [100, 60, "a"]], [[0, 0, "a"], [100, 60, "a"]], "It has 0. Name them"),
        ([[0, 0, "a"], [100, 60, "b"]], [[0, 0, "a"], [100, 60, "B"]], "It has 1. Name them"),
        ([[0, 0, "a"], [100, 60, "b"]], [[0, 0, "a"], [0, 0, "b"]], "lie on one point"),
        ([[0, 0, "a"], [99, 0, "b"], [0, 60, "c"]], [[0, 0, "b"], [99, 0, "a"], [0, 60, "c"]], "marks the same spot"),
    ],
)
def test_fiducials_that_cannot_align_a_level_are_refused(scene, lower, upper, complaint):
    with pytest.raises(InputError, match=rf"b\.building\.yaml:\d+: levels\.L2\.fiducials: .*{complaint}"):
        load_scenario(scene(two_drawings(lower, upper), STANDING))


def test_a_level_without_fiducials_is_noted(scene):
    scenario = load_scenario(scene(two_drawings([], []), STANDING | {"at": "above"}))
    assert scenario.world.places["above"] == pytest.approx((2, -3, 4))
    assert "the level 'L2' has no fiducials" in scenario.warnings[0]


def test_the_upper_floors_of_the_hotel_have_the_scale_that_rmf_gives_them(reference_data):
    document = Document(reference_data / "maps" / "open-rmf" / "hotel.building.yaml")
    transforms = align_levels(document.parse(Building, document.data), [])
    ratios = [124.087 / 125.894, 146.497 / 148.329, 165.009 / 165.205]  # of the fiducials' distances on L2 and L1
    assert abs(transforms["L2"].factor) == pytest.approx(0.05568 / np.mean(ratios), rel=2e-4)


@pytest.mark.parametrize("name", ["office", "hotel", "clinic"])
def test_no_lane_of_a_published_building_crosses_the_edge_of_a_floor(reference_data, write, name):
    document = Document(reference_data / "maps" / "open-rmf" / f"{name}.building.yaml")
    building = document.parse(Building, document.data)
    data = {"duration": 1, "world": {"map": str(document.path)}, "agents": [{"id": "L1-doors"}]}
    walls = load_scenario(write("s.yaml", data)).world.walls
    for floor, transform in align_levels(building, []).items():
        drawn = building.levels[floor]
        points = np.array([transform(x, y) for x, y, *_ in drawn.vertices])
        starts, ends = points[np.array([lane[:2] for lane in document.data["levels"][floor]["lanes"]]).T]
        edges = walls[(walls[:, 4] == drawn.elevation) & (walls[:, 5] < drawn.elevation + 1)]
        assert len(edges)
        assert (crossings(starts, ends, edges) > 1).all()


@pytest.mark.parametrize("kind", ["robot", "pedestrian"])
@pytest.mark.parametrize(
    "floor",
    [
        level(HALL, holes=[(4, -1, 6, 4)]),
        level(HALL, (2, 1, 8, 5), holes=[(4, -1, 6, 4)]),
        level((0, 0, 4, 6), (6, 0, 10, 6), (3, 4, 7, 6)),
    ],
    ids=["a hole", "a hole in two polygons", "an edge"],
)
def test_a_route_goes_round_where_there_is_no_floor(scene, floor, kind):
    agent = {"id": "r", "kind": kind, "at": [1, 3], "goal": [9, 3]}
    path = Simulated(scene(in_metres(floor), agent, duration="30s")).path("r")
    assert path[(path[:, 1] > 4) & (path[:, 1] < 6), 2].min() > 4.15
    assert math.dist(path[-1, 1:3], [9, 3]) < 0.3


@pytest.mark.parametrize("floor", [level((0, 0, 5, 6), (5, 1, 10, 5)), level((0, 0, 5, 6), (5.03, 0, 10, 6))])
def test_polygons_that_meet_are_one_floor(scene, floor):
    path = Simulated(scene(in_metres(floor), CROSSING, duration="12s")).path("r")
    assert path[-1, 1] == pytest.approx(9, abs=0.3)
    assert path[:, 2] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize(
    ("floor", "keys", "complaint"),
    [
        (level((0, 0, 4, 6), (4.3, 0, 10, 6)), {}, "no way that is"),
        (level(HALL, holes=[(5, -1, 5.05, 7)]), {}, "no way that is"),
        (level(HALL, holes=[(8, 2, 9.9, 4)]), {}, "cannot reach this goal: .*off the floor"),
        (level(HALL, HALL, holes=[(4, 2, 6, 4)]), {"at": [5, 3]}, "no free space there"),
        (level(holes=[HALL]), {}, "no free space there"),
        (level(HALL) | {"holes": [{"vertices": [0, 1, 9]}]}, {}, r"holes\.0: there is no vertex 9"),
    ],
)
def test_a_start_or_a_way_without_a_floor_is_refused(scene, floor, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario(scene(in_metres(floor), CROSSING | keys))


def test_a_drone_flies_over_a_hole(scene):
    drone = CROSSING | {"body": "drone", "z": 1}
    path = Simulated(scene(in_metres(level(HALL, holes=[(4, -1, 6, 7)])), drone, duration="12s")).path("r")
    assert path[-1, 1] == pytest.approx(9, abs=0.3)


def test_a_lift_beside_the_floor_can_be_ridden(scene):
    rider = CROSSING | {"at": [7, 3], "goal": [7, 3], "goal_floor": "L2"}
    result = Simulated(scene(with_lift(level_doors=BOTH_LEVELS), rider, duration="50s"))
    assert result.path("r")[-1, 1:4] == pytest.approx([7, 3, 4], abs=0.3)


@pytest.mark.parametrize(
    "keys",
    [{}, {"level_doors": {}, "doors": {}}, {"level_doors": {"L1": [], "L2": None}}, {"level_doors": {"L1": ["d"]}}],
)
def test_a_lift_that_joins_no_floors_is_left_out_with_a_note(scene, keys):
    scenario = load_scenario(scene(with_lift(**keys), STANDING))
    assert scenario.names == ("r",)
    assert "b.building.yaml: the lift 'Lift1' is left out" in scenario.warnings[0]


def test_a_lift_has_the_door_that_its_levels_use(scene):
    doors = {"spare": {"x": 1, "y": 0, "width": 1}, "d": {"x": -1, "y": 0.3, "width": 1.2}}
    scenario = load_scenario(scene(with_lift(doors=doors, level_doors=BOTH_LEVELS), STANDING))
    [shaft] = scenario.world.shafts
    assert (shaft.heading, shaft.door_width) == (math.pi, 1.2)
    assert "is moved by 0.3 m" in scenario.warnings[0]
    with pytest.raises(InputError, match=r"lifts\.Lift1\.level_doors: a lift must use one door"):
        load_scenario(scene(with_lift(doors=doors, level_doors={"L1": ["d"], "L2": ["spare"]}), STANDING))
    with pytest.raises(InputError, match=r"lifts\.Lift1\.level_doors: the lift has no door 'e'"):
        load_scenario(scene(with_lift(level_doors={"L1": ["d"], "L2": ["e"]}), STANDING))


def test_a_lift_that_is_too_small_is_traced_to_the_building(scene):
    building = with_lift(level_doors=BOTH_LEVELS, width=1)
    with pytest.raises(InputError, match=r"note: b\.building\.yaml: the lift 'Lift1' is drawn 2 by 1 m.*`size`"):
        load_scenario(scene(building, STANDING))
    assert load_scenario(scene(building, STANDING, {"id": "Lift1", "size": [2, 2]})).world.shafts[0].depth == 2


def test_vertices_that_share_a_name_are_all_places(scene):
    lower = {"vertices": [[0, 0, 0, "dock"], [4, 4, 0, "dock-2"]]}
    upper = {"elevation": 4, "vertices": [[2, 2, 0, "dock"]]}
    scenario = load_scenario(scene(in_metres(lower, upper), STANDING))
    assert scenario.world.places == {"dock": (0, 0, 0), "dock-2": (4, 4, 0), "dock-3": (2, 2, 4)}
    assert "one on 'L2' is the place 'dock-3'" in scenario.warnings[0]


@pytest.mark.parametrize(("y", "passes"), [(3, False), (5, True)])
def test_a_body_that_crosses_a_hole_fails_the_check_for_overlaps(scene, tmp_path, y, passes):
    (tmp_path / "walk.csv").write_text(f"t,x,y\n0,3,{y}\n4,7,{y}\n")
    person = {"id": "p", "kind": "playback", "file": "walk.csv"}
    building = in_metres(level(HALL, holes=[(4, 2, 6, 4)]))
    result = Simulated(scene(building, person, duration="4s", checks=[{"no_overlap": {}}]))
    assert result.outcomes()["no_overlap"].passed == passes
