"""The camera, against a ray for each pixel in three dimensions."""

import base64
import dataclasses
import io
import math

import numpy as np
import pytest
import shapely
from PIL import Image

import hil
from hil.config.scenario import load_scenario
from hil.core.engine import Engine
from hil.core.messages import LARGEST_BODY
from tests.support import Simulated, room

ELL = [[0.9, -0.3], [0.9, 0.2], [0.2, 0.2], [0.2, 1.0], [-0.4, 1.0], [-0.4, -0.3]]
CART = [[0.6, 0.3], [-0.3, 0.3], [-0.3, -0.3], [0.6, -0.3]]


class BruteForce:
    """Every pixel's ray against every surface. `depth` and `names` keep the nearest."""

    def __init__(self, eye, heading, width, height, field_of_view):
        focal_length = width / 2 / math.tan(field_of_view / 2)
        right, down = np.meshgrid(np.arange(width) + 0.5 - width / 2, np.arange(height) + 0.5 - height / 2)
        x, y = math.cos(heading), math.sin(heading)
        axes = np.array([[y, -x, 0], [0, 0, -1], [x, y, 0]])
        self.rays = np.dstack([right / focal_length, down / focal_length, np.ones_like(right)]) @ axes
        self.eye = np.array(eye)
        self.depth = np.full((height, width), np.inf)
        self.names = np.full((height, width), "", object)

    def add(self, name, depth, holds):
        depth = np.where(np.isfinite(depth), depth, -1)
        x, y, z = np.moveaxis(self.eye + depth[..., None] * self.rays, -1, 0)
        is_nearer = (depth > 0) & (depth < self.depth) & holds(x, y, z)
        self.depth[is_nearer] = depth[is_nearer]
        self.names[is_nearer] = name

    def level(self, name, z, holds=lambda x, y, z: True):
        self.add(name, (z - self.eye[2]) / self.rays[..., 2], holds)

    def panel(self, name, x1, y1, x2, y2, bottom, top):
        def holds(x, y, z):
            return ((x - x1) * (x - x2) + (y - y1) * (y - y2) <= 0) & (bottom <= z) & (z <= top)

        normal = np.array([y2 - y1, x1 - x2, 0])
        self.add(name, (np.array([x1, y1, 0]) - self.eye) @ normal / (self.rays @ normal), holds)

    def cylinder(self, name, centre, radius, bottom, top):
        offset, rays = self.eye[:2] - centre, self.rays[..., :2]
        a, b, c = (rays**2).sum(axis=2), rays @ offset, offset @ offset - radius**2
        self.add(name, (-b - np.sqrt(b * b - a * c)) / a, lambda x, y, z: (bottom <= z) & (z <= top))
        for z in (bottom, top):
            self.level(name, z, lambda x, y, _: np.hypot(x - centre[0], y - centre[1]) <= radius)

    def prism(self, name, corners, bottom, top):
        for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            self.panel(name, *start, *end, bottom, top)
        for z in (bottom, top):
            self.level(name, z, lambda x, y, _: shapely.contains_xy(shapely.Polygon(corners), x, y))


def names_in(reading):
    names = {0: ""} | {each["label"]: each["id"] or each["kind"] for each in reading["legend"]}
    return np.vectorize(names.get, [object])(reading["labels"])


def random_scene(write, random, camera):
    """Two floors 3.1 m apart, with walls and bodies of all heights. The first agent carries the camera."""
    agents = []
    for number in range(24):
        body = {"id": f"b{number}", "kind": "robot", "area": [[1, 1], [13, 13]], "heading": random.uniform(-3, 3)}
        body |= [{"radius": random.uniform(0.2, 0.7)}, {"footprint": ELL}, {"footprint": CART}][random.integers(3)]
        agents.append(body | {"height": random.uniform(0.2, 2), "floor": random.choice(["low", "high"])})
    agents[0] |= {"sensors": [camera], "zones": ["world", "low", "high"]}
    data = room(*agents, size=(14, 14), seed=int(random.integers(1000)))
    data["world"]["floors"] = {"low": {"z": 0}, "high": {"z": 3.1}}
    scenario = load_scenario(write("s.yaml", data))
    ends = random.uniform(0, 14, (30, 2))
    bottoms = random.choice([0, 3.1], 30) + random.choice([0, 0, 1.2], 30)
    tops = bottoms + random.uniform(0.1, 1.5, 30)
    walls = np.vstack(
        [scenario.world.walls, np.column_stack([ends, ends + random.normal(size=(30, 2)), bottoms, tops])]
    )
    return dataclasses.replace(scenario, world=dataclasses.replace(scenario.world, walls=walls))


@pytest.mark.parametrize("seed", range(16))
def test_it_agrees_with_brute_force(write, seed):
    random = np.random.default_rng(seed)
    camera = {
        "type": "camera",
        "resolution": random.integers(40, 90, 2).tolist(),
        "range": random.uniform(4, 20),
        "field_of_view": random.uniform(0.8, 2.9),
        "mount": random.uniform(-0.2, 0.2, 3).tolist(),
        "height": random.uniform(0.1, 2.9),
    }
    scenario = random_scene(write, random, camera)
    carrier, *others = scenario.entries
    x, y, z, heading = carrier.starts[0]
    mount = complex(*camera["mount"][:2]) * np.exp(1j * heading)
    inwards = math.atan2(7 - y, 7 - x)
    camera["heading"] = inwards - heading - camera["mount"][2]
    carrier.parts[0].settings["heading"] = camera["heading"]

    eye = (x + mount.real, y + mount.imag, z + camera["height"])
    truth = BruteForce(eye, inwards, *camera["resolution"], camera["field_of_view"])
    with np.errstate(divide="ignore", invalid="ignore"):
        for level in (0, 3.1):
            truth.level("floor" if level < eye[2] else "ceiling", level)
        for wall in scenario.world.walls:
            truth.panel("wall", *wall)
        for entry in others:
            *centre, bottom, _ = entry.starts[0]
            if entry.footprint:
                corners = entry.shape.corners_at(entry.starts[0, [0, 1, 3]])
                truth.prism(entry.id, corners, bottom, bottom + entry.height)
            else:
                truth.cylinder(entry.id, centre, entry.radius, bottom, bottom + entry.height)
    truth.names[truth.depth > camera["range"]] = ""
    truth.depth[truth.depth > camera["range"]] = np.inf

    messages = [message for output in Engine(scenario).run(20_000_000) for message in output.messages]
    reading = hil.decode_images(messages[-1].body)
    # Within a millimetre of the range or of another surface, either answer is right.
    is_clear = np.abs(np.minimum(reading["depth"], truth.depth) - camera["range"]) > 0.001
    np.testing.assert_allclose(reading["depth"][is_clear], truth.depth[is_clear], atol=0.00052)
    assert (names_in(reading) != truth.names).mean() < 0.002
    assert len(set(truth.names.flat)) > 2


def scenario_with(camera, *others, robot=None, **more):
    """The camera is 1 m up, and 8 m from the wall that it faces."""
    camera = {"type": "camera", "height": 1, "resolution": [65, 49], **camera}
    carrier = {"id": "r", "kind": "robot", "at": [2, 5], "period": "100ms", "sensors": [camera], **(robot or {})}
    return room(carrier, *others, **{"duration": "0.1s", **more})


def readings(write, *arguments, **keys):
    said = Simulated(write("s.yaml", scenario_with(*arguments, **keys))).said("camera")
    return [hil.decode_images(body) for *_, body in said]


def centre(reading):
    return round(float(reading["depth"][24, 32]), 3), names_in(reading)[24, 32]


def test_the_intrinsics_put_every_pixel_of_a_body_back_on_its_surface(write):
    person = {"id": "ann", "kind": "pedestrian", "at": [5, 6], "radius": 0.3}
    reading = readings(write, {"mount": [0.2, 0.1, 0.1], "heading": 0.1}, person)[-1]
    assert reading["legend"][-1] == {"label": 11, "id": "ann", "kind": "pedestrian"}
    rows, columns = np.nonzero(reading["labels"] == 11)
    depth = reading["depth"][rows, columns]
    right = (columns - reading["cx"]) / reading["fx"] * depth
    points = complex(*reading["origin"]) + (depth - 1j * right) * np.exp(1j * reading["angle"])
    np.testing.assert_allclose(np.abs(points - (3 + 1j)), 0.3, atol=0.001)
    rows, columns = np.nonzero(reading["labels"] == 1)
    down = (rows - reading["cy"]) / reading["fy"] * reading["depth"][rows, columns]
    np.testing.assert_allclose(down, reading["origin_z"], atol=0.001)


def test_it_sees_a_door_until_that_opens(write):
    door = {"id": "gate", "kind": "door", "between": [[4, 4], [4, 6]], "opens_in": "1s"}
    said = readings(write, {"period": "2s"}, door, duration="2s")
    assert list(map(centre, said)) == [(2, "door"), (8, "wall")]


def test_a_wall_that_it_is_mounted_on_hides_nothing(write):
    assert centre(readings(write, {"mount": [1, 0, 0]}, walls=[[[3, 4], [3, 6]]])[-1]) == (7, "wall")


@pytest.mark.parametrize("shape", [{"radius": 0.6}, {"footprint": ELL}])
@pytest.mark.parametrize(("z", "nearest"), [(0.5, None), (1.1, 0.1), (3, None)])
def test_from_inside_or_right_above_a_body(write, shape, z, nearest):
    """From 0.1 m above, the lowest row meets the top. From inside, and from far above, the body is not in view."""
    camera = {"type": "camera", "resolution": [65, 49]}
    observer = {"id": "eye", "kind": "observer", "at": [2, 5], "z": z, "sensors": [camera]}
    body = {"id": "box", "kind": "robot", "at": [2, 5], "height": 1, **shape}
    *_, (*_, message) = Simulated(write("s.yaml", room(observer, body, duration="0.1s"))).said("camera")
    reading = hil.decode_images(message)
    assert ("box" in names_in(reading)) == (nearest is not None)
    if nearest:
        assert reading["depth"][48, 32] == pytest.approx(nearest * reading["fy"] / 24, abs=0.001)


def test_a_raised_body_is_seen_from_below(write):
    raised = {"id": "d", "kind": "robot", "at": [5, 5], "z": 2, "radius": 1, "height": 0.1}
    reading = readings(write, {"resolution": [200, 200]}, raised)[-1]
    rows, columns = np.nonzero(names_in(reading) == "d")
    heights = 1 - (rows - reading["cy"]) / reading["fy"] * reading["depth"][rows, columns]
    assert (np.median(heights), heights.max()) == (pytest.approx(2, abs=0.001), pytest.approx(2.1, abs=0.02))


def test_a_mind_gets_the_arrays_that_the_png_files_hold(write, mind):
    source = """
        seen = me.read("camera")
        depth, labels = seen["depth"], seen["labels"]
        me.log("saw", types=[depth.dtype.name, labels.dtype.name], depth=depth.clip(max=99), labels=labels)
        me.switch("camera", "zoom")
    """
    camera = {"range": 6, "noise": 0.02, "modes": {"zoom": {"resolution": [8, 6], "field_of_view": 0.9}}}
    run = Simulated(write("s.yaml", scenario_with(camera, robot={"mind": mind(source)})))
    bodies = [body for *_, body in run.said("camera")]
    assert [(body["mode"], body["width"], body["cx"]) for body in bodies] == [("default", 65, 32), ("zoom", 8, 3.5)]
    sights = [each for each in run.decisions if each.stage == "saw"]
    for decision, body in zip(sights, bodies, strict=True):
        saw = dataclasses.replace(run.messages[0], json=decision.json).body
        millimetres = np.asarray(Image.open(io.BytesIO(base64.b64decode(body["depth_png"]))))
        assert (saw["types"], millimetres.dtype) == (["float32", "uint16"], np.uint16)
        assert np.array_equal(millimetres, np.rint(np.array(saw["depth"]) * 1000) % 99_000)
        assert np.array_equal(hil.decode_images(body)["depth"].clip(max=99), np.float32(saw["depth"]))
        assert np.array_equal(hil.decode_images(body)["labels"], saw["labels"])


JAMMER = {"id": "j", "kind": "robot", "at": [1, 5], "sensors": [{"type": "jammer", "jams": ["camera"], "range": 2}]}


@pytest.mark.parametrize(
    ("keys", "others", "deviation"),
    [
        ({"noise": 0.05}, [], 0.05),
        ({"noise_per_metre": 0.01}, [], 0.08),
        ({"interference": 0.2, "jammed_noise": 0.1}, [], 0.02),
        ({"jammed_noise": 0.2}, [JAMMER], 0.1),
    ],
)
def test_noise(write, keys, others, deviation):
    *_, before, reading = readings(write, {"field_of_view": 0.2, **keys}, *others, duration="0.2s")
    assert (reading["labels"] == 2).all()
    assert reading["depth"].mean() == pytest.approx(8, abs=deviation / 10)
    assert reading["depth"].std() == pytest.approx(deviation, rel=0.05)
    assert (reading["depth"] != before["depth"]).mean() > 0.9


def test_missed_and_false_pixels(write):
    missed = readings(write, {"field_of_view": 0.2, "miss_probability": 0.3})[-1]
    assert np.isinf(missed["depth"]).mean() == pytest.approx(0.3, abs=0.03)
    assert (missed["labels"] == 2).all()
    for reach, nearest in ((10, 8), (4, 4)):
        depth = readings(write, {"field_of_view": 0.2, "false_probability": 0.2, "range": reach})[-1]["depth"]
        assert (depth < nearest).mean() == pytest.approx(0.2, abs=0.03)
        assert depth[depth < nearest].mean() == pytest.approx(nearest / 2, rel=0.1)


def test_faults(write):
    faults = [
        {"bias": {"agent": "r", "distance": 0.25, "at": 0.1, "lasts": 0.1}},
        {"bias": {"agent": "r", "distance": -9, "at": 0.2, "lasts": 0.1}},
        {"dropout": {"agent": "r", "at": 0.3, "lasts": 0.1}},
    ]
    true, far, negative, last = readings(write, {}, faults=faults, duration="0.4s")
    assert np.isinf(true["depth"]).any()
    np.testing.assert_allclose(far["depth"], true["depth"] + 0.25, atol=1e-6)
    assert np.isinf(negative["depth"]).all()
    assert (last["stamp"], centre(last)) == (0.3, (8, "wall"))


def test_the_largest_noisy_image_fits_a_message_whole(write):
    keys = {"resolution": [400, 200], "range": 65, "false_probability": 1, "height": 60, "period": "1s"}
    [reading] = readings(write, keys)
    assert (reading["stride"], reading["depth"].shape) == (1, (200, 400))


def test_an_image_that_a_jammer_makes_too_large_is_published_with_fewer_pixels(write):
    run = Simulated(write("s.yaml", scenario_with({"resolution": [641, 480]}, JAMMER)))
    messages = [message for message in run.messages if message.subject == "camera"]
    clear, jammed = (hil.decode_images(message.body) for message in messages)
    assert (clear["stride"], jammed["stride"], jammed["width"], jammed["height"]) == (1, 2, 321, 240)
    assert np.array_equal(jammed["labels"], clear["labels"][::2, ::2])
    assert (100 - jammed["cx"]) / jammed["fx"] == pytest.approx((200 - clear["cx"]) / clear["fx"])
    assert (100 - jammed["cy"]) / jammed["fy"] == pytest.approx((200 - clear["cy"]) / clear["fy"])
    assert len(messages[1].json) <= LARGEST_BODY


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"resolution": [640, 480], "noise": 0.01}, "640 × 480 image with noise .* or set `publish: false`"),
        ({"miss_probability": 0.1, "modes": {"fine": {"resolution": [401, 200]}}}, "401 × 200 image"),
        ({"field_of_view": math.pi}, "field_of_view"),
        ({"range": 66}, "range"),
        ({"height": 0}, "height"),
        ({"resolution": [0, 480]}, "resolution"),
    ],
)
def test_refusals(write, keys, cause):
    with pytest.raises(hil.InputError, match=cause):
        load_scenario(write("s.yaml", scenario_with(keys)))


def test_an_unpublished_image_may_be_large_and_noisy(write, mind):
    robot = {"mind": mind('me.log("saw", shape=me.read("camera")["depth"].shape)')}
    camera = {"resolution": [640, 480], "noise": 0.01, "publish": False}
    run = Simulated(write("s.yaml", scenario_with(camera, robot=robot)))
    assert (run.decisions[-1].json, run.said("camera")) == (b'{"shape":[480,640]}', [])
