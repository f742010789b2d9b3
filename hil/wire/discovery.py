"""Finds runs on a broker by the heartbeats of their centers."""

import asyncio
import contextlib
import time

from pydantic import ValidationError

from hil.core.errors import InputError, suggest
from hil.wire import topics
from hil.wire.broker import MANAGED, MEMORY, Broker
from hil.wire.codec import BadPacket
from hil.wire.host_protocol import HEARTBEAT_INTERVAL, CenterHeartbeat
from hil.wire.mqtt import MqttBus


def parse_broker(url: str) -> Broker:
    try:
        return Broker(url=url)
    except ValidationError as error:
        raise InputError(f"--broker: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def as_broker(url: str) -> Broker:
    """Parse the URL of a broker that is running already."""
    if url in (MANAGED, MEMORY):
        raise InputError("--broker: give the URL of the run's broker, as in mqtt://HOST:PORT.")
    return parse_broker(url)


async def find_run(broker: Broker, run: str | None, awaiting: str | None = None, timeout: float = 1.0) -> str:
    """The id of the one live run that fits. Among several, one that is `awaiting` this host is preferred."""
    heartbeats: dict[str, CenterHeartbeat] = {}

    def hear(topic: str, payload: bytes, retained: bool) -> None:
        with contextlib.suppress(BadPacket):
            if not retained and (heartbeat := CenterHeartbeat.decode(payload)).phase != "ended":
                heartbeats[topic.split("/")[1]] = heartbeat

    bus = MqttBus(broker, "", is_watcher=awaiting is None)
    deadline = time.monotonic() + timeout
    await bus.open(hear)
    try:
        await bus.subscribe([topics.prefix(topics.check_run_id(run) if run else "+") + topics.CENTER_HEARTBEAT])
        while not heartbeats and time.monotonic() < deadline:
            await asyncio.sleep(HEARTBEAT_INTERVAL)
        await asyncio.sleep(4 * HEARTBEAT_INTERVAL)  # to hear the others
    finally:
        await bus.close()
    fitting = sorted(name for name, heartbeat in heartbeats.items() if awaiting in heartbeat.awaiting) or sorted(
        heartbeats
    )
    if len(fitting) > 1:
        raise InputError(f"several runs are live on {broker.url}. Give --run-id. {suggest('', fitting)}")
    if not fitting:
        raise InputError(f"no run{f' {run!r}' if run else ''} was heard on {broker.url} within {timeout:g} s.")
    return fitting[0]
