"""The feed of a live run."""

import dataclasses
import threading
from collections.abc import Iterable, Sequence

from pydantic import TypeAdapter, ValidationError

from hil.core.errors import HilError, InputError
from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.scene import SceneBuilder
from hil.run.connect import RemoteControls
from hil.run.controls import RunEnded
from hil.ui.feeds.feed import Feed, Snapshot, as_decisions, by_time
from hil.wire.codec import BadPacket, decode
from hil.wire.operator_protocol import MOST_NAMED, Reply


class LiveFeed(Feed):
    def __init__(self, controls: RemoteControls) -> None:
        """Raises `HilError` if the run does not answer."""
        self.controls = controls
        reply = controls.request("scenario")
        text = reply.display_data and reply.display_data.scenario
        try:
            self.scenario = TypeAdapter(Scenario).validate_json(text or "")
        except ValidationError:
            raise InputError("the run's scenario cannot be read. It may be of another version of hil.") from None
        self.is_replaced = False
        """True once another run answers to the id. That run has its own scenario, and so needs its own feed."""
        self._center = reply.center
        self._latest = self._unpack(reply)
        self._read_outcome = controls.expect_outcome()
        self._lock = threading.Lock()

    def snapshot(self, focus: Sequence[str] = (), listed: Sequence[str] = ()) -> Snapshot:
        lost = None
        has_ended = self._latest.status.state == "ended"
        try:
            reply = self.controls.request("look", focus=focus[:MOST_NAMED], listed=listed[:MOST_NAMED])
            if reply.center != self._center:
                self.is_replaced = True
                lost = "the run is gone, and another has its id now."
            elif not has_ended:
                self._latest = self._unpack(reply)
        except RunEnded:
            has_ended = True
        except HilError as error:
            lost = str(error)
        with self._lock:
            outcome = self._read_outcome()
        if outcome is not None and outcome.center == self._center:
            has_ended = True
            self._latest = dataclasses.replace(self._latest, outcome=outcome)
        if has_ended:
            status = self._latest.status.model_copy(update={"state": "ended"})
            self._latest = dataclasses.replace(self._latest, status=status)
            return self._latest
        return dataclasses.replace(self._latest, lost=lost)

    def _unpack(self, reply: Reply) -> Snapshot:
        if (data := reply.display_data) is None or reply.status is None:
            raise HilError("the run's answer is incomplete.")
        scene_builder = SceneBuilder(self.scenario)
        for item in self._decode(data.scene):
            scene_builder.add(item)
        return Snapshot(
            status=reply.status,
            scene=scene_builder.scene(data.t_ns),
            events=by_time(data.events),
            trends=data.trends,
            figures=data.figures,
            messages=[item for item in self._decode(data.messages) if isinstance(item, Message)],
            decisions=as_decisions(self._decode(data.decisions)),
            is_fake={device.fake for device in reply.status.devices} == {True},
        )

    def _decode(self, packets: Iterable[tuple[str, bytes]]) -> list[Frame | Message]:
        try:
            return [decode(stream, payload, self.scenario)[0] for stream, payload in packets]
        except BadPacket as error:
            raise HilError(f"the run's answer holds {error}.") from None
