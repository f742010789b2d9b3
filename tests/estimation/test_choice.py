"""`estimator` on an entry and on a device."""

import pytest

import hil
from hil.analysis.account.account import accounts_of
from hil.config.bench import detach, load_bench
from hil.config.scenario import load_scenario
from hil.core.errors import InputError
from hil.core.estimation.choice import estimator_in_use
from tests.estimation.support import ROVER, WALKER, WHEELS, beliefs, on_a_bench, onlooker, scenario
from tests.support import room

pytestmark = pytest.mark.usefixtures("in_one_process")

DOOR = {"id": "door", "kind": "door", "between": [[8, 0], [8, 1]]}
COVER = {"driver": "esphome-cover", "prefix": "lab", "cover": "slider"}
TAG = {"driver": "dwm1001", "port": "/dev/ttyACM0"}
EYES = [onlooker("default"), *(onlooker(name, estimator=name) for name in ("adaptive", "hold", "linear"))]


def attached(write, agents, devices):
    return load_bench(write("bench.yaml", {"devices": devices})).attach(load_scenario(write("s.yaml", room(*agents))))


def expected(recording, estimator, t):
    """The rover's position at `t`, from the readings that had been sent."""
    frames = [each for each in recording.items("move") if each.source.label == "measured" and each.sent_ns < t * 1e9]
    (then, before), (now, latest) = [(each.stamp_ns / 1e9, each.motion[0]) for each in frames[-2:]]
    if estimator == "adaptive":
        track = hil.Track()
        for each in frames:
            track.add(each.stamp_ns / 1e9, each.motion[0, :3])
        return track.at(t)
    slopes = {"hold": 0, "linear": (latest[:3] - before[:3]) / (now - then), "stated": latest[4:7]}
    return latest[:3] + slopes[estimator] * (t - now)


@pytest.mark.parametrize("of_the_device", [None, "linear", "hold"])
def test_the_estimator_of_a_device_wins_over_that_of_an_entry_and_serves_its_own_mind(tmp_path, of_the_device):
    rover = ROVER | {"mind": "onlooker:Onlooker", "estimator": "stated"}
    path = scenario(tmp_path, rover, *EYES, duration="1s")
    recording = hil.Recording(on_a_bench(path, WHEELS | {"estimator": of_the_device}).wait().recording)
    t = 0.4  # The rover is still gaining speed, so the estimators differ.
    by_estimator = {name: expected(recording, name, t) for name in ("adaptive", "hold", "linear")}
    assert len({tuple(each.round(7)) for each in by_estimator.values()}) == 3
    for eye in EYES:
        wanted = by_estimator[of_the_device or eye.get("estimator", "adaptive")]
        assert beliefs(recording, eye["id"], "rover")[t]["at"] == pytest.approx(wanted, abs=1e-9)
    own = beliefs(recording, "rover", "self")[t]["at"]
    assert own == pytest.approx(by_estimator[of_the_device or "adaptive"], abs=1e-9)


def test_the_gate_and_the_checks_go_by_the_readings_whatever_the_mind_believes(tmp_path, write):
    write("blind.py", "import hil\nclass Blind(hil.Agent):\n    def step(self, state, me):\n        me.drive(0.5, 0)\n")
    rover = {"id": "rover", "kind": "robot", "at": [2, 1], "mind": "blind:Blind"}
    path = scenario(tmp_path, rover, duration="3s", checks=[{"reaches": {"agent": "rover", "point": [4, 1]}}])
    outcomes = []
    for estimator in (None, "hold"):
        result = on_a_bench(path, WHEELS | {"estimator": estimator}).wait()
        outcomes.append((result.checks, result.problems, hil.Recording(result.recording).commands("rover").tolist()))
        assert 2.3 < hil.Recording(result.recording).at(3)["rover"].position[0] < 2.75
    assert outcomes[0] == outcomes[1]


def test_no_choice_applies_to_a_real_door(write):
    agents = [ROVER, DOOR | {"estimator": "stated"}]
    rover, door = attached(write, agents, {"rover": WHEELS | {"estimator": "hold"}, "door": COVER}).entries
    assert estimator_in_use(door, rover, "linear") == "adaptive"
    rover, door = attached(write, agents, {"rover": WHEELS | {"estimator": "hold"}}).entries
    assert estimator_in_use(door, rover, "linear") == "hold"


def test_a_body_that_goes_on_in_software_loses_the_estimator_of_its_device(write):
    real = attached(write, [ROVER], {"rover": [WHEELS, TAG | {"estimator": "linear"}]})
    assert [each.entries[0].device_estimator for each in (real, detach(real))] == ["linear", None]


@pytest.mark.parametrize(
    ("agents", "devices", "words"),
    [
        ([ROVER | {"estimator": "kalman"}], {}, "Choose from: adaptive, hold, linear, stated"),
        ([ROVER], {"rover": WHEELS | {"estimator": "kalman"}}, "Choose from: adaptive, hold, linear, stated"),
        ([DOOR], {"door": COVER | {"estimator": "hold"}}, "gives no pose of 'door'"),
        ([ROVER], {"rover": [WHEELS | {"estimator": "hold"}, TAG | {"estimator": "linear"}]}, "two estimators"),
        ([DOOR | {"sends_plans": True}], {}, "unknown key 'sends_plans'"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(write, agents, devices, words):
    with pytest.raises(InputError, match=words):
        attached(write, agents, devices)


@pytest.mark.parametrize("estimator", ["hold", "linear", "stated"])
def test_the_account_of_a_failure_gives_the_estimate_that_the_mind_had(tmp_path, estimator):
    post = onlooker("post", kind="agent", at=[4.6, 3.9], estimator=estimator)
    loss = {"loss": {"sender": "walker", "probability": 1, "at": "1.5s"}}
    check = {"clearance": {"agent": "post", "at_least": 0.5}}
    result = hil.Run(scenario(tmp_path, WALKER, post, duration="6s", faults=[loss], checks=[check])).wait()
    recording = hil.Recording(result.recording)
    [account] = accounts_of(recording, result)
    x, y, _ = beliefs(recording, "post", "walker")[int(account.incident.began * 10 + 1e-6) / 10]["at"]
    assert any(f"post believed walker to be at [{x:.2f}, {y:.2f}]" in line for line in account.lines()), account.lines()
