"""The feed of a live run."""

import dataclasses
from collections.abc import Iterable, Sequence

from pydantic import TypeAdapter, ValidationError

from hil.core.errors import HilError, InputError
from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.scene import SceneBuilder
from hil.run.controls import Controls, RunEnded
from hil.ui.feeds.feed import Feed, Snapshot, as_decisions, by_time
from hil.wire.codec import BadPacket, decode
from hil.wire.operator_protocol import MOST_NAMED, Reply


class LiveFeed(Feed):
    def __init__(self, controls: Controls) -> None:
        """Raises `HilError` if the run does not answer."""
        self.controls = controls
        reply = controls.request("scenario")
        text = reply.display_data and reply.display_data.scenario
        try:
            self.scenario = TypeAdapter(Scenario).validate_json(text or "")
        except ValidationError:
            raise InputError("the run's scenario cannot be read. It may be of another version of hil.") from None
        self._latest = self._unpack(reply)

    def snapshot(self, focus: Sequence[str] = (), listed: Sequence[str] = ()) -> Snapshot:
        if self._latest.status.state == "ended":  # Another run may have the same id by now.
            return self._latest
        try:
            reply = self.controls.request("look", focus=focus[:MOST_NAMED], listed=listed[:MOST_NAMED])
            self._latest = self._unpack(reply)
        except RunEnded:
            status = self._latest.status.model_copy(update={"state": "ended"})
            self._latest = dataclasses.replace(self._latest, status=status)
        except HilError as error:
            return dataclasses.replace(self._latest, lost=str(error))
        return self._latest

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
        )

    def _decode(self, packets: Iterable[tuple[str, bytes]]) -> list[Frame | Message]:
        try:
            return [decode(stream, payload, self.scenario)[0] for stream, payload in packets]
        except BadPacket as error:
            raise HilError(f"the run's answer holds {error}.") from None
