"""Tells the displays how the run came out.

The verdict is known only after the center has left its brokers, and just before it closes its socket. A display that
asked at intervals would miss it, and a run never waits for a display. So a display on this machine asks at the start,
and is answered at the end. For the others, the center connects to the brokers once more.
"""

import asyncio
import contextlib
from collections.abc import Iterable

from hil.analysis.account.incident import incidents_of
from hil.analysis.result import Result
from hil.core.errors import HilError
from hil.core.scenario import Scenario
from hil.wire import topics
from hil.wire.broker import MEMORY, Broker
from hil.wire.mqtt import MqttBus
from hil.wire.operator_protocol import Outcome

# The answer must fit a socket's buffer, because the display may read it only after the run has gone.
_MOST_REASONS = 20
_LONGEST_REASON = 2000  # characters
_BROKER_TIMEOUT = 1.0  # seconds


class OutcomeNotice:
    def __init__(self, run: str, center: str) -> None:
        self._run = run
        self._center = center
        self._outcome: Outcome | None = None
        self._is_final = asyncio.Event()

    async def wait(self) -> Outcome | None:
        """None if the run ends without a result."""
        await self._is_final.wait()
        return self._outcome

    async def announce(self, result: Result, scenario: Scenario, brokers: Iterable[Broker]) -> None:
        self._outcome = Outcome(center=self._center, verdict=result.verdict, reasons=_reasons(result, scenario))
        self._is_final.set()
        payload = self._outcome.encode()
        await asyncio.gather(*(self._publish(payload, broker) for broker in brokers if broker.url != MEMORY))

    def close(self) -> None:
        self._is_final.set()

    async def _publish(self, payload: bytes, broker: Broker) -> None:
        bus = MqttBus(broker, topics.prefix(self._run))
        with contextlib.suppress(HilError, TimeoutError):  # The loss of this broker may be what ended the run.
            async with asyncio.timeout(_BROKER_TIMEOUT):
                await bus.open(lambda *_: None)
                bus.publish(topics.OUTCOME, payload)
                await bus.flush()
        await bus.close()


def _reasons(result: Result, scenario: Scenario) -> tuple[str, ...]:
    """The checks of an invalid run prove nothing, so they are left out."""
    incidents = [each for each in incidents_of(result, scenario) if each.is_problem or result.verdict != "invalid"]
    reasons = [incident.headline[:_LONGEST_REASON] for incident in incidents[:_MOST_REASONS]]
    if len(incidents) > _MOST_REASONS:
        reasons.append(f"and {len(incidents) - _MOST_REASONS} more")
    return tuple(reasons)
