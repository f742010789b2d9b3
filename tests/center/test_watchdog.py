from hil.center.outside import OutsidePrograms
from hil.center.roster import Host, HostPlan, Roster
from hil.center.watchdog import Timeouts, Watchdog
from hil.core.findings import Problem
from hil.wire.control import Assignment, Marker


def test_after_an_outage_a_host_gets_longer_to_answer_and_its_silence_still_shows():
    plan = HostPlan("sim-1", "main", assignment=Assignment.model_construct())
    roster = Roster([plan], "0")
    host = roster.hosts["sim-1"] = Host(plan, 1, Marker(instance="a", serial=1, phase="ready"))
    watchdog = Watchdog(roster, OutsidePrograms([]), Timeouts(host=3), warn=lambda text: None)

    assert list(watchdog.losses(10, {"main": False}, 0)) == []
    assert (list(watchdog.losses(5, {"main": True}, 0)), host.silence) == ([], 5)
    [loss] = watchdog.losses(2, {"main": True}, 0)
    assert loss == Problem("lost", 0, "host 'sim-1' has been silent for 3 s and owes the step at 0 s", host="sim-1")
