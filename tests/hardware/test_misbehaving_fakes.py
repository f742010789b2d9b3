"""What a bench can ask of a fake under `misbehave`, and what the run makes of it."""

import pytest

import hil
from hil.config.bench import load_bench
from hil.hardware.drivers import find_fake
from tests.hardware.robots import JSON_ROBOT, blind
from tests.support import room

ARDUINO = {"driver": "arduino-diffdrive", "port": "p", "wheel_radius": 0.033, "track": 0.3}
CREATE = {"driver": "create2", "port": "p"}
HIL_BASE = ARDUINO | {"driver": "hil-base"}
VEHICLE = {"driver": "vda5050", "manufacturer": "m", "serial_number": "s"}


@pytest.mark.parametrize(
    ("device", "name", "fault"),
    [
        (JSON_ROBOT, "sluggish", None),
        (JSON_ROBOT, "noisy", None),
        (JSON_ROBOT, "frozen_pose", "its pose is frozen"),
        (JSON_ROBOT, "lost_tracking", "its poses have jumped"),
        (ARDUINO, "dead_encoders", "its pose is frozen"),
        (ARDUINO, "restart", "no reading"),
        (CREATE, "bumped", "its bumper"),
        (CREATE, "lifted", "wheel"),
        (HIL_BASE, "reversed_motor", "encoder"),
        (VEHICLE, "frozen_pose", "frozen"),
    ],
)
def test_what_the_gate_makes_of_it(loop_of, device, name, fault):
    loop = loop_of({"rover": device}, blind(goal=[9, 5]), duration="8s")
    settings = loop.agent.devices[0].settings
    fake = find_fake(settings)(settings, (1, 5, 0))
    fake.opened(0)
    for now in loop.steps(fake):
        if now == 5:
            assert loop.agent.disarm_reason is None
            assert loop.agent.localizer.body.is_moving
            fake.misbehaviours()[name](fake, now)
    assert loop.agent.disarm_reason is None if fault is None else fault in loop.agent.disarm_reason


def test_an_unknown_one_is_refused(write):
    with pytest.raises(hil.InputError, match=r"cannot misbehave as 'frozen'.*frozen_pose"):
        load_bench(write("b.yaml", {"devices": {"rover": JSON_ROBOT | {"misbehave": {"frozen": 1}}}}))


def test_it_starts_at_its_time_and_excuses_nothing(write):
    scenario = write("s.yaml", room({"id": "rover", "kind": "robot", "at": [1, 5], "goal": [9, 5]}, duration="3s"))
    bench = write("b.yaml", {"devices": {"rover": JSON_ROBOT | {"misbehave": {"lost_tracking": "1s"}}}})
    result = hil.Run(scenario, bench=bench, fake=True, clock="lockstep").wait()
    assert result.verdict == "invalid"
    assert 1.4 < next(each.t for each in result.problem_details if "its poses have jumped" in each.text) < 2.2
    assert hil.rerun(result.recording).departure is None
