"""What a file of trajectories leaves open: it is read rightly, or refused with the key that settles it."""

import numpy as np
import pytest

from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from hil.models.playback import PlaybackSettings
from tests.support import Simulated, room

MOTIVE = """Format Version,1.23,Take Name,walk,Length Units,Meters,Coordinate Space,Global

,Type,Marker,Marker,Marker
,Name,hat,hat,hat
,,Position,Position,Position
Frame,Time (Seconds),X,Y,Z
0,0.0,1.0,1.75,-2.0
120,1.0,2.0,1.75,-2.0
240,2.0,3.0,1.75,-2.0
"""
MOTIVE_BODIES = """Format Version,1.25,Export Frame Rate,1.000000,Rotation Type,XYZ,Length Units,Millimeters

,Type,{body},{body},{body},{body},{body},{body},{body},{body},{body},Marker,Marker,Marker
,Name,ann,ann,ann,ann,ann,ann,bob,bob,bob,ann:1,ann:1,ann:1
,ID,1,1,1,1,1,1,2,2,2,3,3,3
,,Rotation,Rotation,Rotation,Position,Position,Position,Position,Position,Position,Position,Position,Position
Frame,Time (Seconds),X,Y,Z,X,Y,Z,X,Y,Z,X,Y,Z
0,0,5,90,5,1000,1750,-2000,,,,1100,1750,-2000
1,1,,,,,,,5000,1600,-5000,,,
2,2,5,90,5,3000,1750,-2000,5000,1600,-6000,3100,1750,-2000
"""
VICON = "Objects\n100\n,,hat,,\nFrame,Sub Frame,TX,TY,TZ\n,,mm,mm,mm\n1,0,1000,2000,1750\n201,0,3000,2000,1750\n"
VICON_OBJECTS = """Objects
1
,,Global Angle ann,,,,,,Global Angle bob,,,,,
Frame,Sub Frame,RX,RY,RZ,TX,TY,TZ,RX,RY,RZ,TX,TY,TZ
,,rad,rad,rad,mm,mm,mm,rad,rad,rad,mm,mm,mm
1,0,0,0,1,1000,2000,1750,,,,,,
2,0,,,,,,,0,0,1,5000,5000,1600
3,0,0,0,1,3000,2000,1750,0,0,1,5000,6000,1600
"""
TAGS = "time,{},x,y\n0.0,A1,1,2\n0.05,B2,1,2.6\n0.1,A1,1.1,2\n0.15,B2,1.1,2.6\n0.2,A1,1.2,2\n0.25,B2,1.2,2.6\n"


def walk(header, row, separator=","):
    """From [1, 2] to [3, 2] in 2 s. `row` makes the cells from the number of the sample, its time and its x."""
    rows = [separator.join(map(str, row(k, k / 10, round(1 + k / 10, 1)))) for k in range(21)]
    return "\n".join([header, *rows] if header else rows) + "\n"


def timed(title, start, per_second):
    return walk(f"{title},x,y", lambda k, t, x: [start + k * per_second / 10, x, 2])


def placed(unit, per_metre):
    return walk(f"t,x{unit},y{unit}", lambda k, t, x: [t, x * per_metre, 2 * per_metre])


def bare(row):
    return walk("", row, " ")


@pytest.fixture
def scene(write, tmp_path):
    def scene(content, checks=(), **keys):
        (tmp_path / "walk.csv").write_text(content)
        return write("s.yaml", room({"id": "p", "kind": "playback", "file": "walk.csv", **keys}, checks=checks))

    return scene


def assert_is_the_walk(result, name=None):
    path = result.path(name or result.scenario.names[0])
    assert path[[0, 10, -1], :4] == pytest.approx(np.array([[0, 1, 2, 0], [1, 2, 2, 0], [2, 3, 2, 0]]), abs=1e-3)


@pytest.mark.parametrize(
    ("content", "complaint", "keys"),
    [
        (timed("timestamp", 1.7e12, 1e3), "Unix time in ms.*`time_unit`", {"time_unit": "ms"}),
        (timed("timestamp", 1.7e18, 1e9), "Unix time in ns.*`time_unit`", {"time_unit": "ns"}),
        (timed("t (s)", 1.7e12, 1e3), "Unix time in ms.*`time_unit`", {"time_unit": "ms"}),
        (timed("t (ms)", 1.7e15, 1e6), "Unix time in us.*`time_unit`", {"time_unit": "us"}),
        (timed("t", 0, 1e3), "only 0.001 m/s.*`time_unit`", {"time_unit": "ms"}),
        (timed("t (ms)", 0, 1e6), "only 0.001 m/s.*`time_unit`", {"time_unit": "us"}),
        (timed("t (ms)", 0, 1), "10,000 samples a second.*`time_unit`", {"time_unit": "s"}),
        (timed("t (ns)", 1.7e9, 1), "samples a second.*`time_unit`", {"time_unit": "s"}),
        (timed("t (min)", 0, 1), "not a known unit. `time_unit`", {"time_unit": "s"}),
        (placed("", 100), "100 m/s.*`unit`", {"unit": "cm"}),
        (placed(" [m]", 1000), "1000 m/s.*`unit`", {"unit": "mm"}),
        (placed(" [mm]", 1), "within 0.003 m of the origin.*`unit`", {"unit": "m"}),
        (placed("/cm", 1), "within 0.03 m of the origin.*`unit`", {"unit": "m"}),
        (walk("t,x,y,z", lambda k, t, x: [t, x, 2, 1.7 + t]), "which axis points up", {"up": "z"}),
        (walk("t,x,y,z", lambda k, t, x: [t, x, 1.7, -2]), "which axis points up", {"up": "y"}),
        (walk("stamp,e,n", lambda k, t, x: [t, x, 2]), "`columns: ", {"columns": {"t": "stamp", "x": "e", "y": 3}}),
        (walk("t,x,x,y", lambda k, t, x: [t, 9, x, 2]), "could both be x.*`columns: ", {"columns": {"x": 3}}),
        (walk("id,t,x,y", lambda k, t, x: [k, t, x, 2]), "another agent in every row", {"columns": {"agent": None}}),
        (
            walk("# columns: t x y", lambda k, t, x: [t, x, 2], " "),
            "3 values, but the header has 4 titles.*`columns: ",
            {"columns": {"t": 1, "x": 2, "y": 3}},
        ),
        (bare(lambda k, t, x: [t, x, 2, 0, 0]), "not whole numbers.*`columns: ", {"columns": {"t": 1, "x": 2, "y": 3}}),
        (
            bare(lambda k, t, x: [k, 7, x, 0, 2, 1, 0, 0.2]),
            "no unit quaternion.*`columns: ",
            {"columns": {"frame": 1, "agent": 2, "x": 3, "y": 5}, "frame_rate": 10, "unit": "m"},
        ),
        (
            bare(lambda k, t, x: [k, 7, x, 2, 0]),
            "frame first and the id second.*`columns: ",
            {"columns": {"frame": 1, "agent": 2, "x": 3, "y": 4}, "frame_rate": 10, "unit": "m"},
        ),
    ],
    ids=lambda value: value.split("\n")[0][:30] if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused_and_the_key_that_is_named_settles_it(scene, content, complaint, keys):
    with pytest.raises(InputError, match=complaint):
        load_scenario(scene(content))
    assert_is_the_walk(Simulated(scene(content, **keys)))


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (timed("timestamp", 1.7e9, 1), {}),
        (timed("timestamp_ms", 1.7e12, 1e3), {}),
        (timed("Time (Seconds)", 0, 1), {}),
        (timed("t [ns]", 1.7e12, 1e9), {}),  # 28 minutes after a computer started
        (placed(" (Millimeters)", 1000), {}),
        (walk("t,x,y\ns,cm,cm", lambda k, t, x: [t, 100 * x, 200]), {}),
        (walk("# Time [s]  x [cm]  y [cm]", lambda k, t, x: [t, 100 * x, 200], " "), {}),
        (walk("t,x,x_error,y,agent_type", lambda k, t, x: [t, x, 0.1, 2, "ab"[k % 2]]), {}),
        (walk("t,x,y,anchor_id", lambda k, t, x: [t, x, 2, k % 3]), {}),
        (walk("t,x,y", lambda k, t, x: [t, "NaN", "NaN"] if k == 4 else [t, x, 2]), {}),
        (walk("t,x,y,z", lambda k, t, x: [t, x, -1.7, 2]), {"up": "-y"}),
        (walk("", lambda k, t, x: [2, x, t], ";").replace(".", ","), {"columns": {"t": 3, "x": 2, "y": 1}}),
        (bare(lambda k, t, x: [7, k, x, 2, 1.7]), {"frame_rate": 10, "unit": "m"}),
        (bare(lambda k, t, x: [t, x, 2, 1.7, 0, 0, 0.6, 0.8]), {}),
        (MOTIVE, {}),
        (MOTIVE[MOTIVE.index("Frame") :], {}),
        (MOTIVE.replace("1.75,-2.0", "2.0,1.75"), {"up": "z"}),
        (VICON, {}),
        (f"Hall 2\n{VICON.lower()}", {}),
        (VICON.replace("TX,TY", "TY,TX").replace("1000,2000", "2000,1000").replace("3000,2000", "2000,3000"), {}),
        (placed("\uff08cm\uff09", 100), {}),
        (VICON.replace("Objects", "Trajectories").replace("TX,TY,TZ", "X,Y,Z"), {"unit": "mm", "frame_rate": 100}),
    ],
    ids=lambda value: value.split("\n")[0][:30] if isinstance(value, str) else "",
)
def test_a_sound_file_is_read(scene, content, keys):
    assert_is_the_walk(Simulated(scene(content, **keys)))


@pytest.mark.parametrize(
    ("content", "keys", "complaint"),
    [
        (walk("t,x,y", lambda k, t, x: [k, 1 + k / 25, 2]), {}, "only 0.04 m/s, with a sample every 1 s"),
        ("t (ms),x,y\n0,1,2\n1,2,2\n2,3,2\n", {"unit": "m"}, "1000 m/s.*`time_unit`"),
        (walk("t,x,y", lambda k, t, x: [t, 9 if k == 5 else x, 2]), {}, r"walk\.csv:7: .*76 m/s.*`max_speed`"),
        (bare(lambda k, t, x: [7, k, x, 2, 90]), {"frame_rate": 10, "unit": "m"}, "no person's height.*`columns: "),
        (MOTIVE.replace("-2.0", "2.0"), {}, "beyond the world's bounds.*y is up"),
        (MOTIVE.replace("3.0,1.75", "3.0,3.75"), {}, "`up: z` or `up: y`"),
        (MOTIVE_BODIES.format(body="Marker"), {}, "3 markers or segments.*`only`.*ann, bob, ann:1"),
        (VICON_OBJECTS.replace("Objects", "Segments"), {}, "2 markers or segments.*`only`"),
        (VICON_OBJECTS, {"only": ["an"]}, "Did you mean 'ann'"),
        (timed("t", 0, 1), {"columns": {"agent": "tag"}}, "no column 'tag'"),
        (timed("t", 0, 1), {"up": "y"}, "needs a column z"),
        (VICON, {"time_unit": "s"}, "remove `time_unit`"),
        ("t,x/cm,y/cm\n0,8,2\n1,9,2\n", {}, "only 0.01 m/s.*`unit`"),
        ("t (ms);x (mm);y (mm)\n1,000;1,000;2,500\n2,000;2,250;2,500\n", {}, "no thousands separator"),
        ("t,x,y\n0,1,2\n0.5,4,4\n1,2,2\n1.5,4,5\n", {}, "zigzags.*`columns: "),
        ("t,x,y\n0,,\n", {}, "no position to play"),
    ],
    ids=lambda value: value.split("\n")[0][:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_right_is_refused(scene, content, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        load_scenario(scene(content, **keys))


def test_a_vehicle_is_played_if_its_speed_is_allowed(scene):
    content = "t,x,y\n0,1,2\n0.1,3,2\n0.2,5,2\n"
    with pytest.raises(InputError, match=r"20 m/s.*raise `max_speed`"):
        load_scenario(scene(content))
    assert Simulated(scene(content, max_speed=25)).path("p")[:, 1] == pytest.approx([1, 3, 5])


@pytest.mark.parametrize(("noise", "speed"), [(0.0002, 0), (0.08, 0), (0.08, 1)])
def test_a_trackers_noise_is_no_reason_to_refuse(scene, noise, speed):
    random = np.random.default_rng(1)
    rows = [[k / 100, 2 + speed * k / 100, 2] + random.normal(0, noise, 3) * [0, 1, 1] for k in range(500)]
    content = "".join(f"{t},{x},{y},{random.integers(4)}\n" for t, x, y in rows)
    assert load_scenario(scene(f"t,x,y,quality\n{content}")).names == ("p",)


@pytest.mark.parametrize("title", ["tag_id", "PersID", "Person ID", "track_no"])
def test_the_usual_titles_of_ids_are_known(scene, title):
    result = Simulated(scene(TAGS.format(title)))
    assert result.scenario.names == ("p-A1", "p-B2")
    assert result.path("p-A1")[:, 1:3] == pytest.approx(np.array([[1, 2], [1.1, 2], [1.2, 2]]))


@pytest.mark.parametrize("title", ["ID", "id", "PersID"])
def test_the_id_of_a_juelich_file(scene, title):
    content = f"# framerate: 10\n# {title}\tFrame\tX\tY\tZ\n1\t0\t1\t2\t1.7\n1\t1\t1.1\t2\t1.7\n2\t5\t1.5\t2\t1.7\n"
    assert load_scenario(scene(content, unit="m")).names == ("p-1", "p-2")


@pytest.mark.parametrize(
    ("content", "title"),
    [
        (TAGS.format("mac"), "mac"),
        (TAGS.format("id,badge").replace(",A1", ",hall,A1").replace(",B2", ",hall,B2"), "badge"),
        ("t,subject,x,y\n0,A1,1,2\n1,A1,2,2\n2,B2,3,2\n3,B2,4,2\n", "subject"),
        ("t,who,x,y\n0,A1,1,2\n0,B2,2,2\n", "who"),
    ],
)
def test_an_ignored_column_that_tells_agents_apart_is_refused(scene, content, title):
    with pytest.raises(InputError, match=rf"`columns: .*The ignored columns are '{title}'"):
        load_scenario(scene(content))
    assert load_scenario(scene(content, columns={"agent": title})).names == ("p-A1", "p-B2")


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (walk("t,x,y,z", lambda k, t, x: [t, 0, 0, 0] if k == 2 else [t, x, 2, 1.7]), 4),
        (walk("t,x,y", lambda k, t, x: [t, 0, 0] if 4 < k < 9 else [t, x, 2]), 7),
        ("t,x,y\n0,1,2\n0.5,1.5,2\n1,2,2\n1.5,0,0\n2,3,2\n", 5),
    ],
)
def test_a_row_of_zeros_is_refused_or_left_out(scene, content, line):
    with pytest.raises(InputError, match=rf"walk\.csv:{line}: .*lost marker.*`skip_zeros: true`"):
        load_scenario(scene(content))
    assert_is_the_walk(Simulated(scene(content, skip_zeros=True)))


@pytest.mark.parametrize(
    "content",
    ["t,x,y,z\n0,0,0,0\n1,0.5,0.5,1.7\n2,1,1,1.7\n", "t,x,y\n0,1,1\n2,1.5,1\n4,0,0\n6,2.5,1\n"],
    ids=["by its height", "by its detour"],
)
def test_zeros_are_noticed_where_the_speed_is_possible(scene, content):
    with pytest.raises(InputError, match="lost marker"):
        load_scenario(scene(content))
    assert [0, 0] in Simulated(scene(content, skip_zeros=False)).path("p")[:, 1:3].round(6).tolist()


def test_a_walk_through_the_origin_is_played(scene):
    result = Simulated(scene(walk("t,x,y,z", lambda k, t, x: [t, round(x - 2, 1), 0, 0]), offset=[2, 2]))
    assert_is_the_walk(result)


@pytest.mark.parametrize("content", [MOTIVE_BODIES.format(body="Rigid Body"), VICON_OBJECTS], ids=["Motive", "Vicon"])
def test_each_object_of_a_capture_is_an_agent(scene, content):
    result = Simulated(scene(content))
    assert result.scenario.names == ("p-ann", "p-bob")
    assert_is_the_walk(result)
    assert result.path("p-bob")[[0, -1], :3] == pytest.approx(np.array([[1, 5, 5], [2, 5, 6]]))
    assert load_scenario(scene(content, only=["bob"])).names == ("p-bob",)


GAP = "t,agent,x,y\n0,a,1,2\n0.5,a,1.5,2\n1,a,2,2\n7,a,8,2\n7.5,a,8.5,2\n0,b,1,5\n0.5,b,1,5\n2,b,1,5\n"


def test_a_person_is_out_of_the_world_during_a_long_gap(scene):
    checks = [
        {"never": {"name": name, "inside": {"agent": "p-a", "region": [[left, 1], [left + 2, 3]]}}}
        for name, left in (("before", 0), ("during", 4), ("after", 7.9))
    ]
    result = Simulated(scene(GAP, checks))
    assert result.scenario.names == ("p-a@1", "p-a@2", "p-b")
    assert [result.path(name)[[0, -1], 0].tolist() for name in result.scenario.names] == [[0, 1], [7, 7.5], [0, 2]]
    passed = {name: outcome.passed for name, outcome in result.outcomes().items()}
    assert passed == {"before": False, "during": True, "after": False}
    assert "long gaps in their samples (1 in all" in result.scenario.warnings[-1]


def test_max_gap_says_which_gaps_are_long(scene):
    assert Simulated(scene(GAP, max_gap="6s")).path("p-a")[40, :3] == pytest.approx([4, 5, 2])
    assert load_scenario(scene(GAP, max_gap="1s")).names == ("p-a@1", "p-a@2", "p-b@1", "p-b@2")


def test_rare_samples_are_no_gaps(scene):
    assert load_scenario(scene("t,x,y\n0,1,1\n5,5,1\n15,5,9\n")).names == ("p",)
    assert load_scenario(scene("t,x,y\n0,1,1\n1,2,1\n60,5,9\n")).names == ("p@1", "p@2")


def test_what_was_assumed_is_said(scene):
    [note] = load_scenario(scene(timed("t", 0, 1))).warnings
    assert (
        note
        == "walk.csv: it is assumed that times are in seconds (`time_unit`), and that lengths are in metres (`unit`)"
    )
    assert load_scenario(scene(timed("t (s)", 0, 1), unit="m")).warnings == ()


def test_the_settings_in_a_recording_of_the_first_release_are_still_valid(scene):
    stored = load_scenario(scene(timed("t", 0, 1), unit="m")).entries[0].body.settings
    del stored["file"]["notes"]
    assert PlaybackSettings.model_validate(stored).names() == ("p",)
