"""The configuration in broker/, set up by the steps in its README; and the managed broker."""

import subprocess

import pytest
from mcap.reader import make_reader

from hil import InputError, Run
from hil.wire.broker import Broker
from hil.wire.mosquitto import Mosquitto, free_port
from tests.support import LOBBY, PASSWORD, background, descendants


def test_a_run_over_tls_keeps_its_password_to_itself(lab, write, tmp_path):
    write("password.txt", PASSWORD + "\n")
    bench = {
        "broker": {
            "url": f"mqtts://hil@127.0.0.1:{lab.port}",
            "ca_file": "secrets/ca.crt",
            "password_file": "password.txt",
        }
    }
    with Run(LOBBY, bench=write("b.yaml", bench), clock="lockstep", record="r.mcap") as run:
        arguments = [child.cmdline() for child in descendants()]
        result = run.wait()
    with (tmp_path / "r.mcap").open("rb") as file:
        recorded = b"".join(message.data for *_, message in make_reader(file).iter_messages())
    assert (result.verdict, b"password.txt" in recorded) == ("pass", True)
    assert PASSWORD.encode() not in recorded + repr([arguments, run.events, lab.log.read_text()]).encode()


@pytest.mark.parametrize(
    ("user", "password", "trusts", "complaint"),
    [
        ("hil", "wrong", True, "refused the login"),
        ("hil", PASSWORD, False, "is not trusted.*ca_file"),
        ("rover", PASSWORD, True, "does not pass on the run's messages. Its ACL"),
        ("watcher", PASSWORD, True, "does not pass on the run's messages. Its ACL"),
        ("outside", PASSWORD, True, "does not pass on the run's messages. Its ACL"),
    ],
)
def test_what_keeps_a_run_out_is_named(lab, monkeypatch, user, password, trusts, complaint):
    monkeypatch.setenv("HIL_BROKER_PASSWORD", password)
    monkeypatch.setenv("HIL_BROKER_CA", "secrets/ca.crt" if trusts else "")
    with pytest.raises(InputError, match=complaint):
        Run(LOBBY, broker=f"mqtts://{user}@127.0.0.1:{lab.port}", record=False).wait()


def test_a_device_can_neither_send_control_messages_nor_command_another(lab):
    def login(user):
        return [
            "-h",
            "127.0.0.1",
            "-p",
            str(lab.port),
            "--cafile",
            "secrets/ca.crt",
            "-u",
            user,
            "-P",
            PASSWORD,
            "-q",
            "1",
        ]

    for topic in ("hil/r/control/request", "hil/r/service/command/entrance", "lab/entrance/cmd", "lab/rover/state"):
        subprocess.run(["mosquitto_pub", *login("rover"), "-t", topic, "-m", "x", "--retain"], check=True)
    subprocess.run(["mosquitto_pub", *login("hil"), "-t", "lab/entrance/own", "-m", "x", "--retain"], check=True)
    with background("mosquitto_sub", *login("hil"), "-t", "#", "-F", "%t", "-W", 1) as listener:
        assert sorted(listener.communicate()[0].split()) == ["lab/entrance/own", "lab/rover/state"]


def test_a_managed_broker_listens_on_loopback_and_leaves_nothing():
    with Mosquitto() as managed:
        [process] = [child for child in descendants() if child.name() == "mosquitto"]
        assert {(c.laddr.ip, c.laddr.port) for c in process.net_connections()} == {("127.0.0.1", managed.broker.port)}
    assert descendants() == []


def test_a_managed_broker_that_is_told_where_to_listen_requires_a_password(monkeypatch):
    wanted = Broker(url="managed", listen=f"127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="needs a password"):
        Mosquitto(wanted).__enter__()
    monkeypatch.setenv("HIL_BROKER_PASSWORD", PASSWORD)
    with Mosquitto(wanted) as managed:
        with pytest.raises(InputError, match="refused the login"):
            Run(LOBBY, broker=f"mqtt://{wanted.listen}", record=False).wait()
        assert Run(LOBBY, broker=managed.broker.url, duration=1, record=False).wait().problems == ()
