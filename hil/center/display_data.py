"""Collects what the displays of a live run ask for."""

import functools
import math
from collections.abc import Sequence

from pydantic import TypeAdapter

from hil.center.agent_details import LatestMessages, PoseStatistics
from hil.center.event_history import EventHistory
from hil.core.messages import Frame, Message
from hil.core.scenario import Scenario
from hil.core.scene import SceneBuilder
from hil.record.keyframe import as_packets
from hil.wire.operator_protocol import RECENT, DisplayData, Event


class DisplayDataSource:
    def __init__(self, scenario: Scenario, scene_builder: SceneBuilder, events: Sequence[Event]) -> None:
        """The scene and the center's events are kept up to date by others."""
        self._scenario = scenario
        self._scene_builder = scene_builder
        self._events = events
        self._pose_statistics = PoseStatistics(scenario)
        self._latest_messages = LatestMessages()
        self._history = EventHistory(scenario)

    def add(self, stream: str, item: Frame | Message) -> None:
        if isinstance(item, Frame):
            self._pose_statistics.add(item)
        else:
            self._latest_messages.add(stream, item)
            self._history.add(stream, item)

    def collect(
        self, t_ns: int, focus: Sequence[str] = (), listed: Sequence[str] = (), with_scenario: bool = False
    ) -> DisplayData:
        """It holds the messages and decisions of the agents in `focus`, and the pose figures of the `listed` ones."""
        scenario = self._scenario
        return DisplayData(
            t_ns=t_ns,
            scene=tuple(as_packets(self._scene_builder.minimal_items(), scenario)),
            events=(*self._events[-RECENT:], *self._history.events(math.inf)),
            trends=self._history.trends(math.inf),
            figures=self._pose_statistics.figures(listed),
            messages=tuple(as_packets(self._latest_messages.messages(focus), scenario)),
            decisions=tuple(as_packets(self._latest_messages.decisions(focus), scenario)),
            scenario=self._scenario_json if with_scenario else None,
        )

    @functools.cached_property
    def _scenario_json(self) -> str:
        return TypeAdapter(Scenario).dump_json(self._scenario).decode()
