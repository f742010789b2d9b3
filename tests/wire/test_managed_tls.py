"""A managed broker that other machines can reach. It listens only in the test's own network namespaces."""

import json
import ssl
import subprocess
import sys

import pytest

from hil import InputError, Run
from hil.wire.broker import Broker
from hil.wire.certificates import broker_certificate
from tests.run.test_hosts import namespaces
from tests.support import HIL, LOBBY, PASSWORD, background, wait_for

URL = "mqtts://hil@10.77.1.1:8883"
# As a worker of a cluster does: with the broker's description, and none of the center's files.
WORKER = """
import asyncio, shutil, sys
from hil.center.cluster import _try_broker
from hil.wire.broker import Broker
from hil.wire.mosquitto import Mosquitto

with Mosquitto(Broker(url="managed", listen="10.77.1.1:8883")) as managed:
    shutil.rmtree(sys.argv[1])
    print(managed.broker.url, asyncio.run(_try_broker("r", Broker(**managed.broker.model_dump()))))
"""


@pytest.fixture(autouse=True)
def authority(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("HIL_BROKER_PASSWORD", PASSWORD)
    return tmp_path / "state" / "hil" / "broker" / "ca.crt"


def test_a_host_joins_only_over_tls_and_only_if_it_trusts_the_certificate(write, authority, monkeypatch, tmp_path):
    hosts = {"pi": {"agents": ["visitors"]}}
    bench = write("b.yaml", {"broker": {"url": "managed", "listen": "0.0.0.0:8883"}, "hosts": hosts})
    arguments = ["run", LOBBY, "--bench", bench, "--clock", "lockstep", "--duration", "2s", "--json"]
    with namespaces() as (inside, _), background(*inside["center"], *HIL, *arguments) as run:

        def join(url, ca_file=""):
            command = [*inside["a"], "env", f"HIL_BROKER_CA={ca_file}", *HIL, "host", "pi", "--broker", url]
            return subprocess.run(command, capture_output=True, text=True)

        wait_for(lambda: "start host 'pi'" in run.stderr.readline())
        assert "cannot reach" in join(URL.replace("mqtts", "mqtt")).stderr
        assert "is not trusted" in join(URL).stderr
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
        assert "is not trusted" in join(URL, broker_certificate("127.0.0.1").authority).stderr
        assert join(URL, authority).returncode == 0
        result = json.loads(run.communicate()[0])
    assert (result["problems"], result["digest"]) == ([], Run(LOBBY, duration=2, record=False).wait().digest)


def test_the_hosts_that_the_center_starts_need_no_file(authority):
    with namespaces() as (inside, _):
        command = [*inside["center"], sys.executable, "-c", WORKER, authority.parent]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == f"{URL} None\n", done.stderr


def handshake(certificate, client, name):
    """Between two ends in memory."""
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificate.file, certificate.key)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    near, far = client.wrap_bio(down, up, server_hostname=name), server.wrap_bio(up, down, server_side=True)
    for end in (near, far):
        with pytest.raises(ssl.SSLWantReadError):
            end.do_handshake()
    near.do_handshake()


def test_one_copy_of_the_authority_serves_every_later_run_and_names_are_checked(authority):
    first = broker_certificate("bench-pc.example")
    content = first.file.read_bytes()
    client = Broker(url=URL, ca_file=str(authority)).tls()
    client.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13
    assert broker_certificate("bench-pc.example").file.read_bytes() == content
    handshake(first, client, "bench-pc.example")
    handshake(broker_certificate("10.77.1.1"), client, "10.77.1.1")
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        handshake(first, client, "another.example")
    assert {key.stat().st_mode & 0o077 for key in [authority.parent, *authority.parent.glob("*.key")]} == {0}


def test_without_openssl_it_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="OpenSSL 3"):
        broker_certificate("10.77.1.1")
