"""What a detector sees, and what hides a body from it."""

import math

import numpy as np
import pytest

from tests.support import Simulated, room


def body(name, at, kind="robot", **keys):
    return {"id": name, "kind": kind, "at": at, **keys}


def detections(write, detector, *others, duration="20ms", heading=0, **more):
    carrier = body("carrier", [1, 5], heading=heading, sensors=[{"type": "detector", **detector}])
    said = Simulated(write("s.yaml", room(carrier, *others, duration=duration, **more))).said("detections")
    return [reading["objects"] for *_, reading in said[1:]]


def ids(objects):
    return [each["id"] for each in objects]


def test_it_reports_in_the_worlds_frame_and_in_its_carriers(write):
    assert detections(write, {}, body("b", [4, 9]), heading=math.pi / 2) == [
        [{"id": "b", "kind": "robot", "x": 4, "y": 9, "z": 0, "distance": 5, "bearing": -0.644}]
    ]


def test_its_zone_turns_with_it(write):
    around = [body("east", [3, 5]), body("north", [1, 7]), body("far", [2, 9.5]), body("south", [1, 3])]
    [seen] = detections(write, {"field_of_view": 1, "heading": 1, "range": 4}, *around, heading=0.5)
    assert ids(seen) == ["north"]


@pytest.mark.parametrize(("height", "expected"), [(0.3, ["front", "tall"]), (2, ["front", "behind", "tall"])])
def test_a_body_hides_what_does_not_rise_above_it(write, height, expected):
    row = [body("front", [3, 5]), body("behind", [5, 5]), body("tall", [7, 5], height=2)]
    assert ids(detections(write, {"height": height}, *row)[0]) == expected


def test_a_kind_that_it_does_not_detect_still_hides_others(write):
    others = [body("person", [3, 5], "pedestrian", goal=[3, 5]), body("hidden", [5, 5]), body("aside", [5, 8])]
    assert ids(detections(write, {"detects": ["robot"]}, *others)[0]) == ["aside"]


@pytest.mark.parametrize(("height", "expected"), [(2, []), (4, ["far"]), (30, ["near", "far"])])
def test_a_high_camera_looks_over_a_wall_but_not_into_its_shadow(write, height, expected):
    camera = {"id": "camera", "kind": "sensor", "at": [1, 5], "height": height}
    data = room(camera, body("near", [3.5, 4]), body("far", [9, 5]), walls=[[[3, 0], [3, 10]]], duration="0.1s")
    assert ids(Simulated(write("s.yaml", data)).said("detections")[-1][2]["objects"]) == expected


def test_a_door_hides_until_it_opens(write):
    door = {"id": "door", "kind": "door", "between": [[3, 4], [3, 6]], "opens_in": "1s"}
    seen = detections(write, {}, door, body("b", [8, 5.5]), duration="1s")
    assert (ids(seen[0]), ids(seen[-1])) == ([], ["b"])


def test_its_error_grows_with_distance_and_interference(write):
    keys = {"noise": 0.05, "noise_per_metre": 0.05, "interference": 0.5, "jammed_noise": 0.2}
    seen = detections(write, keys, body("near", [1, 6]), body("far", [8, 5]), duration="10s")
    assert np.std([[each["x"] for each in objects] for objects in seen], axis=0) == pytest.approx([0.2, 0.5], rel=0.1)


def test_it_sees_over_a_low_wall_but_not_through_a_ceiling(write):
    walls = [{"between": [[3, 0], [3, 10]], "height": 0.4}]
    world = {"bounds": [[0, 0], [10, 10]], "walls": walls, "floors": {"ground": {"z": 0}, "first": {"z": 3}}}
    [seen] = detections(write, {}, body("beyond", [5, 5]), body("upstairs", [2, 7], floor="first"), world=world)
    assert ids(seen) == ["beyond"]
