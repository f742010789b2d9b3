import contextlib
import math
from typing import Annotated

from typer import Option

from hil.core.errors import InputError
from hil.core.time import to_ns
from hil.ui.commands.options import RecordingArgument, seconds_of
from hil.ui.recordings import open_recording

_SLOWEST = 0.001


def replay(
    recording: RecordingArgument,
    at: Annotated[str | None, Option(metavar="TIME", help="The time at which to begin.")] = None,
    duration: Annotated[str | None, Option(metavar="TIME", help="How much to play. Default: the rest.")] = None,
    speed: Annotated[str, Option(metavar="X|max", help="Recorded seconds per second.")] = "1",
    broker: Annotated[str | None, Option(metavar="URL", help="Also publish there, except device commands.")] = None,
) -> None:
    """Play a recording back."""
    import asyncio

    from hil.ui.replay_text import show_replay
    from hil.wire.discovery import as_broker

    factor = _parse_speed(speed)
    address = as_broker(broker) if broker is not None else None
    source = open_recording(recording)
    start_ns = source.time_ns(source.start if at is None else at)
    source.refuse_before_start(start_ns)
    seconds = min(seconds_of("--duration", duration), source.duration)
    end_ns = min(start_ns + to_ns(seconds), to_ns(source.duration))
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(show_replay(source, start_ns, end_ns, factor, address))


def _parse_speed(text: str) -> float:
    try:
        speed = math.inf if text == "max" else float(text)
        if speed >= _SLOWEST:
            return speed
    except ValueError:
        pass
    raise InputError(f"--speed: '{text}' is not a speed. Give a number from {_SLOWEST} up, or max.")
