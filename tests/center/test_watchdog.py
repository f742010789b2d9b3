from hil.center.host_table import HostPlan, HostTable
from hil.center.outside_programs import OutsidePrograms
from hil.center.watchdog import Timeouts, Watchdog
from hil.config.scenario import load_scenario
from hil.core.findings import Problem
from hil.wire.host_protocol import Assignment, HostHeartbeat
from tests.support import room


def test_after_an_outage_a_host_gets_longer_to_answer_and_its_silence_still_shows(write):
    scenario = load_scenario(write("s.yaml", room({"id": "a", "kind": "robot", "at": [1, 1]})))
    assignment = Assignment(number=0, clock="paced", scenario=scenario)
    hosts = HostTable([HostPlan("sim-1", "main", assignment)], "0")
    host = hosts.admit("sim-1", HostHeartbeat(instance="a", serial=1, phase="ready"), ())
    watchdog = Watchdog(hosts, OutsidePrograms([]), Timeouts(host=3), lambda text: None, lambda host: "")

    assert list(watchdog.losses(10, {"main": False}, 0)) == []
    assert (list(watchdog.losses(5, {"main": True}, 0)), host.silence) == ([], 5)
    [loss] = watchdog.losses(2, {"main": True}, 0)
    assert loss == Problem("lost", 0, "host 'sim-1' has been silent for 3 s and owes the step at 0 s", host="sim-1")
