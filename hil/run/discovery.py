"""Finds runs on a broker by their beats."""

import asyncio
import contextlib
import time

from pydantic import ValidationError

from hil.core.errors import InputError, suggest
from hil.wire import topics
from hil.wire.broker import MANAGED, MEMORY, Broker
from hil.wire.codec import Garbage
from hil.wire.control import HEARTBEAT, Beat
from hil.wire.mqtt import MqttBus


def parse_broker(url: str) -> Broker:
    try:
        return Broker(url=url)
    except ValidationError as error:
        raise InputError(f"--broker: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def as_broker(url: str) -> Broker:
    """A broker that exists already."""
    if url in (MANAGED, MEMORY):
        raise InputError("--broker: give the URL of the run's broker, as in mqtt://HOST:PORT.")
    return parse_broker(url)


async def find_run(broker: Broker, run: str | None, awaiting: str | None = None, patience: float = 1.0) -> str:
    """The id of the one live run that fits. Among several, one that is `awaiting` this host is preferred."""
    beats: dict[str, Beat] = {}

    def hear(topic: str, payload: bytes, retained: bool) -> None:
        with contextlib.suppress(Garbage):
            if not retained and (beat := Beat.decode(payload)).phase != "ended":
                beats[topic.split("/")[1]] = beat

    bus, deadline = MqttBus(broker, "", is_watcher=awaiting is None), time.monotonic() + patience
    await bus.open(hear)
    try:
        await bus.subscribe([topics.prefix(topics.check_run_id(run) if run else "+") + topics.BEAT])
        while not beats and time.monotonic() < deadline:
            await asyncio.sleep(HEARTBEAT)
        await asyncio.sleep(4 * HEARTBEAT)  # to hear the others
    finally:
        await bus.close()
    fitting = sorted(name for name, beat in beats.items() if awaiting in beat.awaiting) or sorted(beats)
    if len(fitting) > 1:
        raise InputError(f"several runs are live on {broker.url}. Give --run-id. {suggest('', fitting)}")
    if not fitting:
        raise InputError(f"no run{f' {run!r}' if run else ''} was heard on {broker.url} within {patience:g} s.")
    return fitting[0]
