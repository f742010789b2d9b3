"""Plans along routes: who sends them, what they state, and how `stated` bridges a gap with them."""

import numpy as np
import pytest

import hil
from hil.core.estimation.plans import from_reading
from hil.core.messages import Frame
from tests.estimation.support import ROVER, WALKER, WHEELS, beliefs, misses, on_a_bench, onlooker, scenario
from tests.support import Simulated

pytestmark = pytest.mark.usefixtures("in_one_process")

EYES = [onlooker(name, estimator=name) for name in ("linear", "stated")]
SENDS = {"sends_plans": True}


def loss(sender, at, lasts):
    return {"loss": {"sender": sender, "probability": 1, "at": at, "lasts": lasts}}


def frames_of(simulated, entry=0):
    return [item for item in simulated.items if isinstance(item, Frame) and item.entry == entry and len(item.agents)]


def travel(plan, position):
    """How far from the position the plan leads."""
    return np.linalg.norm(np.reshape(plan, (-1, 4))[:, 1:] - position[:3], axis=1).max(initial=0)


@pytest.mark.parametrize(
    ("agent", "is_real", "at", "lasts", "share"),
    [(WALKER, False, 2, 5, 1 / 3), (ROVER, False, 4, 14, 1 / 8), (ROVER, True, 4, 14, 1 / 8)],
    ids=["pedestrian", "robot", "fake robot"],
)
def test_stated_bridges_lost_messages_round_corners(tmp_path, agent, is_real, at, lasts, share):
    """`pytest -s` prints the figures of docs/evidence.md."""
    name = agent["id"]
    path = scenario(tmp_path, agent, *EYES, duration=at + lasts, faults=[loss(name, at, lasts)])
    recording = hil.Recording((on_a_bench(path) if is_real else hil.Run(path)).wait().recording)
    linear, stated = (misses(recording, eye["id"], name, at, at + lasts) for eye in EYES)
    print(f"linear {linear.mean():.2f} / {linear.max():.2f} m, stated {stated.mean():.2f} / {stated.max():.2f} m")
    assert stated.mean() < share * linear.mean()
    belief = beliefs(recording, "stated", name)[at + lasts - 3]
    assert belief["heading"] == pytest.approx(recording.at(at + lasts - 3)[name].heading, abs=0.3)
    assert (belief["stale"], any(belief["velocity"])) == (is_real, not is_real)
    assert beliefs(recording, "linear", name)[at + lasts - 3]["stale"]


def test_a_simulated_body_is_stale_once_its_plan_has_ended(tmp_path):
    path = scenario(tmp_path, WALKER, EYES[1], duration=12, faults=[loss("walker", 2, 20)])
    _, last = Simulated(path).decided("stated", "walker")[-1]
    assert (last["at"], last["velocity"], last["stale"], last["plan"]) == ([8, 5, 0], [0, 0, 0], True, [])


@pytest.mark.parametrize(
    ("keys", "eye", "points"),
    [
        ({}, {}, 0),
        (SENDS, {}, 8),
        ({}, EYES[1], 8),
        ({"sends_plans": False}, EYES[1], 0),
        ({}, EYES[1] | {"perceives": ["robot"]}, 0),
    ],
)
def test_plans_are_sent_only_where_they_are_wanted_and_a_mind_can_tell(tmp_path, keys, eye, points):
    agents = (WALKER | keys, onlooker("reader"), onlooker() | eye)
    simulated = Simulated(scenario(tmp_path, *agents, duration=1))
    assert {frame.plans.shape[1] for frame in frames_of(simulated)} == {points}
    _, belief = simulated.decided("reader", "walker")[-1]
    assert (belief["plan"] is None) == (points == 0)
    if points:
        assert belief["plan"][-1][1:] == [8, 5, 0]


def test_a_mind_does_not_take_the_short_plan_of_a_robot_for_a_route(tmp_path):
    assert Simulated(scenario(tmp_path, ROVER, onlooker(), duration=1)).decided("eye", "rover")[-1][1]["plan"] is None


@pytest.mark.parametrize("body", ["differential", "omnidirectional", "car", "drone"])
def test_the_plan_of_a_robot_is_where_it_then_goes_and_it_stands_at_its_goal(tmp_path, body):
    simulated = Simulated(scenario(tmp_path, ROVER | SENDS | {"body": body}, duration=40))
    path = simulated.path("rover")
    errors = []
    for frame in frames_of(simulated)[50::25]:
        seconds, x, y, _ = frame.plans[0].T
        assert (np.diff(seconds, prepend=0) > 0).all()
        t = frame.stamp_ns / 1e9 + min(3, seconds[-1])
        planned = [np.interp(t - frame.stamp_ns / 1e9, seconds, axis) for axis in (x, y)]
        errors.append(np.hypot(*(np.subtract(planned, [np.interp(t, path[:, 0], path[:, axis]) for axis in (1, 2)]))))
    assert np.mean(errors) < 0.25  # of the 1.5 m that it covers in 3 s
    assert np.hypot(*(frame.motion[0, :2] - [8, 5])) < 0.3
    assert travel(frame.plans, frame.motion[0]) == 0


def test_sending_plans_changes_nobodys_motion(tmp_path):
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 8, "area": [[0, 3], [2, 6]], "goal": "random"}
    paths = (scenario(tmp_path, ROVER | keys, crowd | keys, duration=3) for keys in ({}, SENDS))
    assert len({hil.Run(path, record=False).wait().digest for path in paths}) == 1


@pytest.mark.parametrize("agent", [ROVER, WALKER], ids=["robot", "pedestrian"])
def test_a_plan_ends_before_a_shut_door_and_passes_an_open_one(tmp_path, agent):
    door = {"id": "door", "kind": "door", "between": [[3, 2], [3, 4]]}
    walls = [[[3, 0], [3, 2]], [[3, 4], [3, 6]]]
    traveller = agent | SENDS | {"at": [1, 3], "heading": 0, "goal": [8, 3]}
    jam = {"jam": {"agent": "door", "lasts": "5s"}}
    frames = frames_of(Simulated(scenario(tmp_path, traveller, door, walls=walls, duration=9, faults=[jam])))
    shut = [frame for frame in frames if frame.stamp_ns < 5e9]
    assert 2.4 < max(frame.plans[0, :, 1].max() for frame in shut) < 2.85
    assert travel(shut[-1].plans, shut[-1].motion[0]) == 0
    assert frames[-1].plans[0, -1, 1] == pytest.approx(8, abs=0.05)


def test_no_plan_of_a_crowd_in_a_doorway_passes_through_the_wall(tmp_path):
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 20, "area": [[0, 0], [9, 6]], "goal": "random"} | SENDS
    walls = [[[4, 0], [4, 2.5]], [[4, 3.5], [4, 6]]]
    crossings = []
    for frame in frames_of(Simulated(scenario(tmp_path, crowd, walls=walls, duration=30))):
        points = np.concatenate([frame.motion[:, None, :2], frame.plans[:, :, 1:3]], axis=1) - [4, 3]
        starts, ends = points[:, :-1], points[:, 1:]
        across = starts[..., 0] * ends[..., 0] < 0
        (ax, ay), (bx, by) = starts[across].T, ends[across].T
        crossings.extend(ay + (by - ay) * ax / (ax - bx))
    assert len(crossings) > 1000
    assert np.abs(crossings).max() < 0.5


def test_the_plan_of_a_robot_that_its_mind_drives_at_a_wall_ends_there(tmp_path, write):
    write("ram.py", "import hil\nclass Ram(hil.Agent):\n    def step(self, state, me):\n        me.drive(0.5, 0)\n")
    frames = frames_of(Simulated(scenario(tmp_path, ROVER | SENDS | {"mind": "ram:Ram", "heading": 0}, duration=4)))
    assert 2.9 < max(frame.plans[0, :, 1].max() for frame in frames) < 3


def test_plans_are_sent_to_a_model_whose_default_is_stated(tmp_path, write):
    source = """import hil
class Watcher(hil.Model):
    kind = "watcher"
    Settings = hil.BodySettings
    estimator = "stated"
    def start(self, motion, random):
        return None
    def step(self, state, step):
        pass
"""
    write("watcher.py", source)
    watcher = {"id": "watcher", "kind": "watcher:Watcher", "at": [8, 1]}
    for keys, points in (({}, 8), ({"estimator": "linear"}, 0)):
        frames = frames_of(Simulated(scenario(tmp_path, WALKER, watcher | keys, duration=1)))
        assert {frame.plans.shape[1] for frame in frames} == {points}


def test_a_robot_that_its_mind_drives_states_its_arc_and_not_its_route(tmp_path, write):
    write("turn.py", "import hil\nclass Turn(hil.Agent):\n    def step(self, state, me):\n        me.drive(0.3, 1)\n")
    frames = frames_of(Simulated(scenario(tmp_path, ROVER | SENDS | {"mind": "turn:Turn"}, duration=2)))
    assert frames[50].plans[0, -1] == pytest.approx([1, *frames[100].motion[0, :3]], abs=1e-6)


def test_a_stalled_robot_states_no_motion(tmp_path):
    stall = {"stall": {"agent": "rover", "at": "2s"}}
    frames = frames_of(Simulated(scenario(tmp_path, ROVER | SENDS, duration=3, faults=[stall])))
    assert [travel(frames[step].plans, frames[step].motion[0]) > 0 for step in (95, 150)] == [True, False]


def test_a_real_robot_states_no_motion_while_it_is_disarmed_paused_or_silent(tmp_path):
    unplug = {"unplug": {"agent": "rover", "at": "10s"}}
    with on_a_bench(scenario(tmp_path, ROVER, EYES[1], duration=13, faults=[unplug]), WHEELS, paused=True) as run:
        for order in (run.disarm, run.arm, run.pause, run.resume):
            run.advance(2)
            order("rover")
        seen = beliefs(hil.Recording(run.wait().recording), "stated", "rover")
    travels = {t: travel(seen[t]["plan"], seen[t]["at"]) for t in (1.9, 3.9, 5.9, 7.9, 9.9, 11.5)}
    assert [t for t, metres in travels.items() if metres > 1] == [1.9, 5.9, 9.9]
    assert [t for t, metres in travels.items() if metres < 1e-6] == [3.9, 7.9, 11.5]
    assert (seen[13]["stale"], seen[13]["at"]) == (True, seen[11.5]["at"])


def test_a_newer_reading_moves_the_plan_and_an_older_one_does_not():
    plan = np.array([[0, 0, 0, 0], [1, 1, 0, 0], [2, 1, 1, 0]], float)
    assert from_reading(plan, 0.5, np.array([0.25, 0, 0])).tolist() == [[0.5, 0.75, 0, 0], [1.5, 0.75, 1, 0]]
    assert from_reading(plan, -0.5, np.array([9, 9, 0])).tolist() == [[0.5, 0, 0, 0], [1.5, 1, 0, 0], [2.5, 1, 1, 0]]


def test_a_track_follows_a_plan_beyond_its_horizon():
    track = hil.Track("stated", horizon=0.5)
    track.add(0, [0, 0], plan=[(4, [4, 0]), (6, [4, 2])])
    assert [track.at(t).tolist() for t in (2, 5, 60)] == [[2, 0], [4, 1], [4, 2]]


def test_the_digest_with_plans_depends_on_neither_the_hosts_nor_a_resume(tmp_path):
    crowd = {"id": "crowd", "kind": "pedestrian", "count": 6, "area": [[0, 3], [2, 6]], "goal": "random"}
    crowd |= {"every": "0.5s"}
    rover = ROVER | {"period": "100ms"}
    stated = {"estimator": "stated"}
    faults = [loss("rover", 19, 2), loss("crowd", 1, 2), {"loss": {"probability": 0.5}}]
    path = scenario(tmp_path, rover | stated, crowd | stated, duration=22, faults=faults)
    spread = on_a_bench(path, hosts=2).wait()
    original = on_a_bench(path).wait()
    resumed = hil.resume(original.recording, at=20.5, record=False).wait()
    assert spread.digest == original.digest == resumed.digest == hil.rerun(original.recording).digest


def test_a_resume_can_begin_to_send_plans(tmp_path):
    original = hil.Run(scenario(tmp_path, WALKER, onlooker(), duration=2)).wait()
    resumed = hil.resume(original.recording, at=1, set={"agents.eye.estimator": "stated"}).wait()
    seen = beliefs(hil.Recording(resumed.recording), "eye", "walker")
    assert (seen[0.9]["plan"], seen[1.5]["plan"][-1][1:]) == (None, [8, 5, 0])
