"""Which host steps which agents."""

import pytest

from hil import Run
from tests.support import LOBBY, SCENARIOS

BENCH = SCENARIOS / "lobby.bench.yaml"


def entries_by_host(bench=BENCH, **options):
    plan = Run(LOBBY, bench=bench, fake=True, record=False, **options).plan
    shares = {host.name: host.assignment.shares for host in plan.hosts}
    return {name: {plan.scenario.entry_of(share.first).id for share in own} for name, own in shares.items() if own}


@pytest.mark.parametrize("hosts", [1, 3])
def test_in_a_paced_run_the_minds_of_devices_have_a_host_of_their_own(hosts):
    planned = entries_by_host(hosts=hosts)
    assert planned.pop("device-minds") == {"rover", "entrance"}
    assert (len(planned), set.union(*planned.values())) == (hosts, {"visitors", "camera", "leavers"})


def test_the_bench_can_put_them_elsewhere(write):
    bench = write("bench.yaml", BENCH.read_text() + "\nhosts: {pi: {agents: [rover, camera]}}\n")
    assert entries_by_host(bench) == {
        "pi": {"rover", "camera"},
        "device-minds": {"entrance"},
        "sim-1": {"visitors", "leavers"},
    }


def test_lockstep_needs_no_such_host():
    assert list(entries_by_host(clock="lockstep")) == ["sim-1"]
