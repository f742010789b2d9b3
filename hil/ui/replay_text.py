"""A replay as lines of text: each event as it happens and, once a second, the agents' positions."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterable

from hil.core.scene import Scene
from hil.core.text import printable
from hil.from_recording.replay import Publisher, play
from hil.record.events import Event, EventDetector
from hil.record.reader import Recording
from hil.wire import topics
from hil.wire.broker import Broker
from hil.wire.codec import Origin

_SCENE_INTERVAL = 1.0  # seconds on the wall clock
_MOST_NAMED = 3


async def show_replay(recording: Recording, start_ns: int, end_ns: int, speed: float, broker: Broker | None) -> None:
    scene_builder = recording.scene_builder(start_ns - 1)
    detector = EventDetector(recording.scenario, scene_builder.minimal_items())
    async with Publisher(recording, broker) if broker else contextlib.nullcontext() as publisher:
        if publisher:
            print(f"publishing under {publisher.prefix}", flush=True)
            for item in sorted(scene_builder.minimal_items(), key=lambda item: item.stamp_ns):
                await publisher.send(item, Origin(0, 0))
        now_ns = start_ns
        shown_at = -math.inf
        async for stream, _, item, origin in play(recording, start_ns, end_ns, speed):
            if item.stamp_ns > now_ns:
                if time.monotonic() > shown_at + _SCENE_INTERVAL:
                    _show_scene(scene_builder.scene(now_ns))
                    shown_at = time.monotonic()
                now_ns = item.stamp_ns
            is_log = topics.is_log(stream)
            if not is_log:
                scene_builder.add(item)
                if publisher:
                    await publisher.send(item, origin)
            _show_events(detector.add(item, is_log))
    _show_events(detector.finish())
    _show_scene(scene_builder.scene(end_ns))


def _show_scene(scene: Scene) -> None:
    _show(scene.t, "; ".join(filter(None, [_describe_agents(scene), _describe_doors(scene)])))


def _describe_agents(scene: Scene) -> str:
    parts = []
    for name in itertools.islice(scene, _MOST_NAMED):
        agent = scene[name]
        text = f"{agent.name} ({agent.position[0]:.2f}, {agent.position[1]:.2f})"
        if agent.source != "simulated":
            text += f" {agent.source}, {agent.age:.2f} s old"
        parts.append(text)
    return _listed(parts, len(scene)) or "nobody"


def _describe_doors(scene: Scene) -> str:
    parts = [f"{name} {share:.0%} open" for name, share in scene.doors.items() if share]
    return _listed(parts[:_MOST_NAMED], len(parts))


def _listed(parts: list[str], count: int) -> str:
    return ", ".join(parts) + (f" and {count - len(parts):,} more" if count > len(parts) else "")


def _show_events(events: Iterable[Event]) -> None:
    for event in events:
        _show(event.t, f"{event.agent}: {event}")


def _show(t: float, text: str) -> None:
    print(f"{t:9.2f} s  {printable(text)}", flush=True)
