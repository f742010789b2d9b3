"""Sweeps over benches of fakes and of programs."""

import json
import os
import select
import shlex
import shutil
import socket

import pytest

import hil
from tests.lockstep.support import CONTROLLER, HALL, bench_with
from tests.record.support import command
from tests.support import PROGRAMS, descendants


@pytest.fixture
def scenario(write):
    return write("s.yaml", HALL)


def test_each_row_is_the_run_that_its_command_makes_and_a_changed_program_is_another_setup(scenario, write, tmp_path):
    shutil.copy(PROGRAMS / "controller.py", tmp_path)
    bench = write("b.yaml", bench_with(command=["python", "controller.py"]))
    options = {"bench": bench, "seeds": 1, "vary": {"agents.cart.max_speed": [0.2, 0.5]}, "csv": "rows.csv", "jobs": 1}
    sweep = hil.sweep(scenario, **options)
    assert (sweep.verdict, len({row["digest"] for row in sweep.rows}), descendants()) == ("pass", 2, [])
    again = command(*shlex.split(sweep.command(sweep.rows[0]))[1:], "--json")
    assert json.loads(again.stdout)["digest"] == sweep.rows[0]["digest"]
    with (tmp_path / "controller.py").open("a") as program:
        program.write("# mended\n")
    with pytest.raises(hil.InputError, match=r"rows\.csv"):
        hil.sweep(scenario, **options)


def test_with_fakes_it_opens_neither_the_benchs_port_nor_its_broker(scenario, write):
    trap_end, port = os.openpty()
    with socket.create_server(("127.0.0.1", 0)) as trap:
        url = f"mqtt://127.0.0.1:{trap.getsockname()[1]}"
        base = {"driver": "hil-base", "port": os.ttyname(port), "wheel_radius": 0.033, "track": 0.3}
        bench = write("b.yaml", bench_with(broker=url, devices={"cart": [CONTROLLER | {"broker": url}, base]}))
        done = command("sweep", scenario, "--bench", bench, "--fake", "--seeds", 1, "--json")
        assert select.select([trap, trap_end], [], [], 0)[0] == []
    [row] = json.loads(done.stdout)["rows"]
    assert (done.returncode, row["verdict"], "the devices were fakes" in row["notes"]) == (0, "pass", True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"devices": {"cart": {"driver": "create2", "port": "p"}}}, "'cart' is a device"),
        ({"devices": {"cart": CONTROLLER | {"lockstep": False}}}, "'cart' is a device"),
        ({"broker": "mqtt://127.0.0.1:9"}, "others can use the broker mqtt://127.0.0.1:9"),
        ({"broker": {"url": "managed", "listen": "127.0.0.1:9"}}, "others can use the broker 127.0.0.1:9"),
        ({"devices": {"cart": CONTROLLER | {"broker": "mqtt://127.0.0.1:9"}}}, "others can use the broker"),
        ({"hosts": {"pi": {"agents": ["cart"]}}}, "the host 'pi' is on another machine"),
        ({"programs": {}}, "must start its own `programs`"),
    ],
)
def test_a_bench_that_could_reach_a_real_device_is_refused(scenario, write, keys, cause):
    done = command("sweep", scenario, "--bench", write("b.yaml", bench_with() | keys))
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
