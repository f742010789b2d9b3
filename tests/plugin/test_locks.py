import getpass
import os
import subprocess
import sys
import threading

import pytest

from hil import InputError, Run
from hil.center.locks.machine import locked, turn
from hil.config.bench import load_bench
from tests.plugin.sessions import errand
from tests.support import LOBBY, background

HOLDER = """
import sys
from hil.config.bench import load_bench
from hil.center.locks.machine import locked
with locked(load_bench(sys.argv[1])):
    print(flush=True)
    input()
"""


def serial(port):
    return {"devices": {"rover": {"driver": "create2", "port": str(port)}}}


def mqtt(broker, topic):
    robot = {"driver": "mqtt-robot", "state_topic": f"{topic}/state", "command_topic": f"{topic}/command"}
    return {"broker": broker, "devices": {"rover": robot}}


def test_a_run_is_refused_with_the_holders_name_until_the_holder_is_killed(write):
    bench = write("bench.yaml", serial("port"))
    with background(sys.executable, "-c", HOLDER, bench, stdin=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        with pytest.raises(InputError, match=rf"is in use by {getpass.getuser()} since .* process {holder.pid} \(-c "):
            Run(write("a.yaml", errand()), bench=bench, record=False).wait()
        holder.kill()
        holder.wait()
        with locked(load_bench(bench)):
            pass


def test_a_device_is_locked_under_any_name_and_no_other_is(write, tmp_path, broker):
    (tmp_path / "alias").symlink_to("port")
    by_name = broker.url.replace("127.0.0.1", "localhost")
    for mine, same, other in [
        (serial("port"), serial("alias"), serial("other")),
        (mqtt(broker.url, "a"), mqtt(by_name, "a"), mqtt(broker.url, "b")),
    ]:
        with locked(load_bench(write("mine.yaml", mine))), locked(load_bench(write("other.yaml", other))):
            copy = load_bench(write("copy.yaml", same))
            with pytest.raises(InputError, match=r"device 'rover' of the bench .*copy\.yaml is in use"), locked(copy):
                pass


def test_a_turn_can_be_waited_for(write):
    bench, has_turn = load_bench(write("bench.yaml", serial("port"))), threading.Event()

    def wait():
        with turn(bench, wait=True):
            has_turn.set()

    with locked(bench):
        (waiter := threading.Thread(target=wait)).start()
        assert not has_turn.wait(0.1)
    assert has_turn.wait(10)
    waiter.join()


def test_every_user_may_open_the_lock_whatever_the_umask(write, tmp_path, monkeypatch):
    monkeypatch.setattr("hil.center.locks.machine._FOLDER", tmp_path)
    umask = os.umask(0o077)
    try:
        with locked(load_bench(write("bench.yaml", serial("port")))):
            assert {lock.stat().st_mode & 0o777 for lock in tmp_path.glob("*.lock")} == {0o666}
    finally:
        os.umask(umask)


def test_a_device_is_locked_on_the_broker_that_the_run_uses(write, broker):
    rover = {"driver": "mqtt-robot", "state_topic": "a/state", "command_topic": "a/cmd"}
    held = write("held.yaml", {"broker": broker.url, "devices": {"rover": rover}})
    other = write("other.yaml", {"broker": "mqtt://127.0.0.1:9", "devices": {"rover": rover}})
    with locked(load_bench(held)), pytest.raises(InputError, match="is in use by"):
        Run(LOBBY, bench=other, broker=broker.url, record=False).wait()
