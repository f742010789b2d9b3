"""A broker that will not serve a run is named with the true cause."""

import asyncio
import tempfile

import pytest

from hil import InputError
from hil.wire import mosquitto, mqtt
from hil.wire.broker import Broker


async def open_against(connack):
    """Open a bus on a server that answers any CONNECT with these bytes, and hangs up."""

    async def answer(reader, writer):
        await reader.read(1000)
        writer.write(bytes.fromhex(connack))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await mqtt.MqttBus(Broker(url=url), "hil/a/").open(print)


@pytest.mark.parametrize(
    ("connack", "cause"),
    [
        ("20 02 00 01", "speaks only MQTT 3.1.1 or older. A run needs MQTT 5"),
        ("20 03 00 84 00", "speaks only MQTT 3.1.1"),
        ("", "hung up without an answer"),
        ("20 03 00 89 00", "takes no more clients just now .*Server busy"),
        ("20 03 00 88 00", "takes no more clients just now .*Server unavailable"),
        ("20 03 00 97 00", "takes no more clients just now .*Quota exceeded"),
        ("20 03 00 8a 00", "refused the connection .*Banned"),
        ("20 03 00 86 00", "refused the login"),
        ("20 03 00 87 00", "refused the login"),
    ],
)
def test_each_answer_to_a_connect(connack, cause):
    with pytest.raises(InputError, match=cause) as raised:
        asyncio.run(open_against(connack))
    assert ("password" in str(raised.value)) == ("login" in cause)


@pytest.mark.parametrize(
    ("script", "is_confined"),
    [
        ('echo "1709743292: Error: Unable to open config file $2."', True),
        ("true", True),  # It may not even write to the log that it inherits.
        ('echo "1709743292: Error: Address already in use"', False),
    ],
)
def test_a_mosquitto_that_may_not_read_its_files_gets_the_apparmor_rule(tmp_path, monkeypatch, script, is_confined):
    program = tmp_path / "broker"
    program.write_text(f"#!/bin/sh\n{script}\nexit 3\n")
    program.chmod(0o755)
    monkeypatch.setattr(mosquitto, "find_program", lambda: str(program))
    with pytest.raises(InputError, match="Mosquitto did not start") as raised, mosquitto.Mosquitto():
        pass
    rule = f"`{tempfile.gettempdir()}/hil-broker-*/* rw,` to /etc/apparmor.d/local/mosquitto"
    assert (rule in str(raised.value), "already in use" in str(raised.value)) == (is_confined, not is_confined)
