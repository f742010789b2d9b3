import numpy as np
import pytest

from hil import InputError, Recording, Run
from hil.core.messages import COLUMNS, Frame, Source
from hil.core.time import SECOND, to_ns
from tests.record.support import record, said
from tests.support import Simulated


@pytest.fixture(scope="module")
def truth(hall):
    return Simulated(hall)


def step(t, x, y, source=Source.SIMULATED):
    motion = np.zeros((1, COLUMNS))
    motion[0, :2] = x, y
    return Frame(0, 0, to_ns(t), SECOND, np.array([0]), motion, source=source)


def test_trajectories_are_the_engines_to_the_bit(recording, truth):
    trajectories = recording.trajectories()
    assert list(trajectories) == ["rover", "walkers-0", "walkers-1", "walkers-2"]
    for name, path in trajectories.items():
        assert (np.column_stack([path.t, path.position, path.heading, path.velocity]) == truth.path(name)[:, :8]).all()
    assert list(recording.trajectories("walkers")) == list(trajectories)[1:]
    assert recording.trajectory("rover", "1s", 1.04).t.tolist() == [1, 1.02, 1.04]
    assert recording.trajectory("walkers-2", end=1).position.shape == (0, 3)
    assert recording.trajectory("rover", end="1h").speed.max() == pytest.approx(1)


def test_the_scene_at_any_time_is_the_last_step_before_it(recording, truth):
    for t in [0, 5, 10, 14, *np.random.default_rng(1).uniform(0, 14, 30).round(3)]:
        scene, expected = recording.at(t), {}
        for name in recording.trajectories("walkers") | {"rover": None}:
            path = truth.path(name)
            if path[0, 0] <= t < path[-1, 0] + 0.1 - 1e-9:
                expected[name] = path[path[:, 0] <= t][-1, 1:4].tolist()
        assert {name: scene[name].position.tolist() for name in scene} == expected, t
        assert scene.doors["gate"] == [body["open"] for at, _, body in truth.said("door") if at <= t][-1]


def test_who_was_in_a_region(recording, truth):
    east = [[10, 10], [7.5, 0]]
    crossed = next(t for t, x in truth.path("rover")[:, :2] if x >= 7.5)
    assert recording.agents_in(east) == ["rover", "walkers-0", "walkers-1", "walkers-2"]
    assert "rover" not in recording.agents_in(east, end=crossed - 0.01)
    assert recording.agents_in(east, 13.005, 13.006, floor="ground") == ["rover"]


def test_a_region_that_is_crossed_between_two_poses_counts(recording, tmp_path):
    jump = record(tmp_path / "r.mcap", recording.header, [step(0, 0, 0), step(1, 4, 4)])
    assert jump.agents_in([[1.9, 1.9], [2.1, 2.1]]) == ["rover"]
    assert jump.agents_in([[2.2, 1], [3, 2.1]]) == []


def test_a_devices_trajectory_is_its_readings_in_order(recording, tmp_path):
    poses = [step(0.2, 2, 0, Source.MEASURED), step(0.3, 9, 9, Source.EXTRAPOLATED), step(0.1, 1, 0, Source.MEASURED)]
    real = record(tmp_path / "r.mcap", recording.header, poses)
    path = real.trajectory("rover")
    assert (path.source, path.t.tolist(), path.position[:, 0].tolist()) == ("measured", [0.1, 0.2], [1, 2])
    assert real.agents_in([[8, 8], [10, 10]]) == []


def test_messages(recording, truth):
    assert [(m.t, m.sender, m.body) for m in recording.messages("door")] == truth.said("door")
    assert {m.subject for m in recording.messages(sender="rover")} == {"scan", "door_request"}
    assert [m.t for m in recording.messages("scan", start=2, end=4)] == [2, 3, 4]


def test_decisions(write):
    write(
        "counter.py",
        """
        import hil

        class Counter(hil.Agent):
            def step(self, state, me):
                me.log("tick", double=2 * me.t)
        """,
    )
    minds = [{"id": name, "kind": "service", "mind": "counter:Counter", "period": 1} for name in "ab"]
    scenario = {"duration": 3, "world": {"bounds": [[0, 0], [1, 1]]}, "agents": minds}
    result = Run(write("s.yaml", scenario)).wait()
    assert not result.problems
    recording = Recording(result.recording)
    assert list(recording.decisions("b", 1, 2)) == [(1, "b", "tick", {"double": 2}), (2, "b", "tick", {"double": 4})]
    assert len(list(recording.decisions())) == 8


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.trajectory("rovr"), "Did you mean 'rover'"),
        (lambda r: r.trajectory("walkers"), "is 3 agents"),
        (lambda r: r.trajectory("gate"), "never moves"),
        (lambda r: r.at("1min"), "ends at 14 s"),
        (lambda r: r.at(-1), "out of range"),
        (lambda r: r.messages(start=3, end=2), "before it starts"),
        (lambda r: r.decisions("nobody"), "no agent 'nobody'"),
        (lambda r: r.agents_in([1, 2, 3, 4]), "not an area"),
        (lambda r: r.agents_in([[0, 0], [1, 1]], floor="roof"), "no floor 'roof'"),
    ],
)
def test_a_bad_question(recording, ask, message):
    with pytest.raises(InputError, match=message):
        ask(recording)


def test_events_of_a_run(recording, truth):
    events = list(recording.events())
    door = [event for event in events if event.subject == "door"]
    assert [(e.status, e.id) for e in door] == [(s, "1") for s in ("asked", "opening", "open", "closing", "closed")]
    asked, opening, opened, *_ = door
    assert (asked.t, asked.detail) == (truth.said("door_request")[0][0], "by rover")
    assert 0 < opening.latency <= 0.1
    assert opened.latency == pytest.approx(opened.t - asked.t) == pytest.approx(1.5, abs=0.1)
    for name in ("walkers-0", "walkers-1", "walkers-2"):  # Crossing into a zone is neither.
        times = truth.path(name)[:, 0]
        expected = [("entered", times[0]), ("left", pytest.approx(times[-1] + 0.1))]
        assert [(e.status, e.t) for e in events if e.agent == name] == expected


def test_a_real_doors_latency_counts_from_its_command(recording, tmp_path):
    def state(t, word):
        return said(t, "gate", "door", {"state": word, "open": 0})

    def command(t, opens):
        return said(t, "gate", "command", {"open": opens})

    items = [command(0, False), state(0, "closed"), said(1, "rover", "door_request", {}, to="gate"), command(1.1, True)]
    items += [command(1.2, True), state(1.4, "opening"), state(3, "open"), state(4, "open"), command(5, False)]
    items += [state(5.5, "closing"), command(6, True), state(6.1, "closed"), state(6.5, "opening"), state(7, "unknown")]
    assert [(e.status, e.id, e.latency) for e in record(tmp_path / "r.mcap", recording.header, items).events()] == [
        ("asked", "1", None),
        ("told to open", "1", 0.1),
        ("opening", "1", 0.3),
        ("open", "1", 1.9),
        ("told to close", "1", None),
        ("closing", "1", 0.5),
        ("told to open", "2", None),
        ("closed", "2", None),
        ("opening", "2", 0.5),
        ("unknown", "2", None),
    ]


def test_requests_and_lifts_are_told_once_for_each_change(recording, tmp_path):
    statuses = ["requested", "accepted", "requested", "accepted", "completed"]
    items = [said(t, "a", "delivery", {"id": 7, "status": status}) for t, status in enumerate(statuses)]
    trip = [("stopped", "L1"), ("up", "L1"), ("up", "L1"), ("stopped", "L2")]
    items += [said(5, "car", "lift", {"motion_state": motion, "current_floor": floor}) for motion, floor in trip]
    assert list(map(str, record(tmp_path / "r.mcap", recording.header, items).events())) == [
        "delivery 7 requested",
        "delivery 7 accepted after 1.00 s",
        "delivery 7 completed after 4.00 s",
        "lift up (L1)",
        "lift stopped (L2)",
    ]
