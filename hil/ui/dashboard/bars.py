"""The lines around the panels: the run's state, the map's title and the tabs."""

import math
from collections.abc import Sequence

from rich.segment import Segment

from hil.ui.dashboard.camera import Camera
from hil.ui.dashboard.canvas import DOTS
from hil.ui.dashboard.lines import Line, justify, length, span
from hil.wire.operator_protocol import Status

_LONGEST_NAME = 20
_LONGEST_RULER = 12  # cells


def headline(status: Status, state: tuple[str, str], origin: str, failures: Sequence[float], width: int) -> Line:
    """`failures` are times to mark on the bar."""
    word, colour = state
    pace = "lockstep" if status.speed is None else f"×{status.speed:.3g}"
    left = [
        span(f" {word} ", f"bold reverse {colour}"),
        span(f" {status.scenario[:_LONGEST_NAME]} ", "bold"),
        span(f" {status.t:.2f}".rjust(len(f" {status.duration:.2f}"))),
        span(f" / {status.duration:g} s {pace} ", "dim"),
    ]
    failed = sum(not (check.passed or check.waiting) for check in status.checks)
    right = []
    if origin:
        right.append(span(f" {origin} ", "dim"))
    for word, agents in (("paused", status.paused), ("stopped", status.stopped)):
        if agents:
            more = f" +{len(agents) - 1}" if len(agents) > 1 else ""
            right.append(span(f" {agents[0][:_LONGEST_NAME]}{more} {word} ", "yellow"))
    if failed:
        right.append(span(f" {failed} FAILED ", "bold reverse red"))
    if any(device.armed for device in status.devices):
        right.append(span(" ARMED ", "bold reverse yellow"))
    cells = max(width - length(left) - length(right) - 1, 0)
    duration = status.duration or 1.0
    done = min(round(cells * status.t / duration), cells)
    bar = [span("━", colour)] * done + [span("─", "dim")] * (cells - done)
    if cells:
        for t in failures:
            bar[min(int(cells * t / duration), cells - 1)] = span("✗", "bold red")
    return justify([*left, *Segment.simplify(bar)], right, width)


def map_title(camera: Camera, notes: Sequence[str], width: int) -> Line:
    """The title line, with a scale bar whose length is a round number of metres."""
    longest = _LONGEST_RULER * DOTS[0] / camera.scale
    power = 10.0 ** math.floor(math.log10(longest))
    metres = max((factor * power for factor in (2, 5) if factor * power <= longest), default=power)
    ruler = f" ├{'─' * (round(metres * camera.scale / DOTS[0]) - 1)}┤ {metres:g} m"
    return justify([span("Map ", "bold"), *(span(f"· {note} ") for note in notes)], [span(ruler)], width, "─")


def tabs(titles: Sequence[str], chosen: str) -> Line:
    return [span(f" {title} ", "bold reverse cyan" if title == chosen else "dim") for title in titles]
