"""The text of each panel.

A panel's first line is a rule with its title. A list that may not fit shows its worst items first.
"""

import textwrap
from collections.abc import Sequence

import numpy as np
from rich.segment import Segment

from hil.analysis.account.account import Account
from hil.analysis.decision_text import describe_decision
from hil.core.messages import Source
from hil.core.scene import Scene
from hil.core.text import printable
from hil.models.participant.view import ParticipantView
from hil.ui.dashboard import marks
from hil.ui.dashboard.lines import Column, Line, rule, span, sparkline, table
from hil.ui.feeds import Snapshot
from hil.ui.status import describe_wiring
from hil.wire.host_protocol import DeviceStatus
from hil.wire.operator_protocol import CheckStatus, HostStatus, PoseFigures, Trend

_NOTHING = span("–", "dim")
_LEVELS = {"info": ("", ""), "warning": ("! ", "yellow"), "error": ("✗ ", "bold red")}
_NO_TREND = Trend(utilisation=(), surplus_time=(), missed_ticks=(), missed_so_far=0)
_BUSY = 0.8  # the utilisation from which a host is shown in yellow
_LONGEST_TEXT = 1000  # characters
_AHEAD = 0.4  # radians to either side


def agents(snapshot: Snapshot, page: Sequence[int], selected: int | None, width: int, height: int) -> list[Line]:
    columns = [
        Column("name"),
        Column("kind", 3),
        Column("source", least_width=12),
        *(Column(title, is_number=True, least_width=7) for title in ("rate", "age", "error")),
        Column("speed", 2, is_number=True),
        Column("position", 4),
    ]
    lines = table(columns, [_agent_row(snapshot, agent) for agent in page], width, height)
    if selected in page:
        row = 1 + page.index(selected)
        lines[row] = [span("".join(cell.text for cell in lines[row]), "reverse")]
    return lines


def _agent_row(snapshot: Snapshot, agent: int) -> Line:
    scene = snapshot.scene
    name = scene.scenario.names[agent]
    entry = scene.scenario.entry_of(agent)
    if name not in scene:
        source = "device" if entry.real else "simulated"
        if entry.moves:
            source = "absent"
        title = span(f"{' ' if entry.moves else marks.FIXED} {name}", marks.style_of(entry))
        door = f"{scene.doors[name]:.0%} open" if name in scene.doors else ""
        return [title, span(entry.kind, "dim"), span(source), *[span("")] * 4, span(door, "dim")]
    state = scene[name]
    figures = snapshot.figures.get(name, PoseFigures())
    is_stale = state.source == Source.STALE.label
    [glyph] = marks.glyphs(np.array([state.heading]), np.array([entry.real]), np.array([is_stale]))
    return [
        span(f"{chr(glyph)} {name}", marks.style_of(entry, is_stale)),
        span(entry.kind, "dim"),
        span("STALE", marks.STALE_STYLE) if is_stale else span(state.source, marks.REAL_STYLE if entry.real else ""),
        _NOTHING if figures.rate is None or is_stale else _rate(figures.rate),
        span(_duration(state.age), marks.STALE_STYLE if is_stale else ""),
        _NOTHING if figures.error is None or is_stale else span(f"{1000 * figures.error:.1f} mm"),
        span(f"{state.speed:.2f} m/s"),
        span(f"{state.position[0]:6.2f} {state.position[1]:6.2f}", "dim"),
    ]


def checks(snapshot: Snapshot, title: str, width: int, height: int) -> list[Line]:
    def row(check: CheckStatus) -> Line:
        if check.waiting:
            mark, style = "…", ""
        elif check.passed:
            mark, style = "✓", "green"
        else:
            mark, style = "✗", "bold red"
        margin = _NOTHING if check.margin is None else span(f"{check.margin:+.2f}", style)
        return [span(f"{mark} {check.name}", style), margin, span(check.detail, "dim")]

    if not snapshot.status.checks:
        return [rule(title, width), [span("none", "dim")]]
    rows = [row(check) for check in sorted(snapshot.status.checks, key=lambda check: check.passed or check.waiting)]
    columns = [Column(title), Column("margin", is_number=True), Column("", 1)]
    details = [_paragraph([span("  ")], row[-1].text, "dim", width) for row in rows]
    if len(rows) + sum(map(len, details)) >= height:
        return table(columns, rows, width, height)
    heading, *lines = table(columns[:-1], rows, width, height)
    panel = [heading]
    for line, detail in zip(lines, details, strict=True):
        panel += [line, *detail]
    return panel


def devices(snapshot: Snapshot, width: int, height: int) -> list[Line]:
    def row(device: DeviceStatus) -> Line:
        trouble = device.problem or (device.fault and f"stopped because {device.fault}")
        link = "FAULT" if device.problem else "up"
        if not device.connected:
            link = "DOWN"
        return [
            span(device.agent, marks.REAL_STYLE),
            span(link, "green" if link == "up" else "bold red"),
            span("ARMED", "bold yellow") if device.armed else span("disarmed" if device.actuator else "listens"),
            _rate(device.rate),
            span(str(device.errors), "yellow" if device.errors else "dim"),
            span(describe_wiring(device), "dim"),
            span(trouble, "red") if trouble else span(device.last_input, "dim"),
        ]

    if not snapshot.status.devices:
        return [rule("Devices", width), [span("none: all is simulated", "dim")]]
    columns = [
        Column("Devices"),
        Column("link"),
        Column("gate"),
        Column("rate", 1, is_number=True, least_width=6),
        Column("errors", 2, is_number=True),
        Column("wiring", 4),
        Column("last input", 3),
    ]
    rows = [row(each) for each in sorted(snapshot.status.devices, key=lambda each: not (each.problem or each.fault))]
    return table(columns, rows, width, height)


def hosts(snapshot: Snapshot, width: int, height: int) -> list[Line]:
    figures = max((len(host.name) for host in snapshot.status.hosts), default=0) + 30  # columns for all but the bars
    bars = min(max((width - figures) // 3, 6), 24)

    def row(host: HostStatus) -> Line:
        trend = snapshot.trends.get(host.name, _NO_TREND)
        busy, surplus = (values[-1] if values else None for values in (trend.utilisation, trend.surplus_time))
        is_busy = (busy or 0) > _BUSY
        is_late = (surplus or 0) < 0
        misses_ticks = any(trend.missed_ticks[-bars:])
        most_surplus = max(filter(None, trend.surplus_time[-bars:]), default=1.0)
        is_healthy = host.state in ("ready", "done")
        return [
            span(host.name) if is_healthy else span(f"{host.name} {host.state.upper()}", "bold red"),
            _NOTHING if busy is None else span(f"{busy:.0%}", "bold yellow" if is_busy else ""),
            span(sparkline(trend.utilisation, 1.0, bars), "yellow" if is_busy else "cyan"),
            _NOTHING if surplus is None else span(_duration(surplus), "bold yellow" if is_late else ""),
            span(sparkline(trend.surplus_time, most_surplus, bars), "yellow" if is_late else "cyan"),
            span(str(trend.missed_so_far), "bold red" if misses_ticks else ""),
            span(sparkline(trend.missed_ticks, max((1, *trend.missed_ticks)), bars), "red" if misses_ticks else "dim"),
        ]

    def worst_first(host: HostStatus) -> tuple[bool, bool]:
        return host.state == "ready", not snapshot.trends.get(host.name, _NO_TREND).missed_so_far

    columns = [
        Column("Hosts"),
        *(Column("busy", is_number=True), Column("", 1)),
        *(Column("surplus", 2, is_number=True), Column("", 4)),
        *(Column("missed", is_number=True), Column("", 3)),
    ]
    return table(columns, [row(host) for host in sorted(snapshot.status.hosts, key=worst_first)], width, height)


def events(snapshot: Snapshot, width: int, height: int) -> list[Line]:
    """The latest events that fit whole. The last event is always shown."""
    lines: list[Line] = []
    for event in reversed(snapshot.events):
        mark, style = _LEVELS[event.level]
        paragraph = _paragraph([span(f"{event.t:5.1f}", "dim"), span(f" {mark}", style)], event.text, style, width)
        if lines and len(lines) + len(paragraph) >= height:
            break
        lines[:0] = paragraph
    return [rule("Events", width), *(lines or [[span("none yet", "dim")]])]


def decision(snapshot: Snapshot, name: str | None, width: int, height: int) -> list[Line]:
    """The agent's logged stages, latest step first. The stages of one step keep their order."""
    lines: list[Line] = []
    for each in snapshot.decisions_of(name):
        lines += _paragraph([span(f"{each.t:5.1f} ", "dim")], describe_decision(each.stage, each.details), "", width)
    return [rule(f"Decision of {name}", width), *(lines or [[span("it has logged none", "dim")]])][:height]


def failure(account: Account, width: int, height: int) -> list[Line]:
    lines = _paragraph([], account.incident.headline, "bold red", width)
    for text in account.summary():
        lines += _paragraph([], text, "bold", width)
    for fact in account.facts:
        lines += _paragraph([span("  ")], str(fact), "", width)
    lines += _paragraph([span("Again: ", "dim")], account.command, "dim", width)
    if len(lines) > height:
        lines[height - 1 :] = [[span("… Enter enlarges this panel.", "dim")]]
    return lines


def person(name: str, participant_view: ParticipantView, width: int, height: int) -> list[Line]:
    lines = [rule(f"You are {name}" if participant_view.is_in_the_world else f"{name} is not in the world", width)]
    lines += _paragraph([span("App   ", "dim")], participant_view.app, "bold", width)
    if participant_view.prompts:
        lines.append([span("Press ", "dim")])
        for number, prompt in enumerate(participant_view.prompts[:9], start=1):
            lines[-1] += [span(f" {number} ", "bold reverse cyan"), span(f" {prompt}  ")]
    sights = [f"{each['id']} {each['distance']:.1f} m {_side(each['bearing'])}" for each in participant_view.sees]
    if participant_view.is_in_the_world:
        lines += _paragraph([span("Sees  ", "dim")], ", ".join(sights) or "nobody", "", width)
    return lines[:height]


def legend(scene: Scene) -> Line:
    """The map's legend, with the number of bodies of each sort."""
    stale = int((scene.sources == Source.STALE).sum())
    simulated = int((scene.sources == Source.SIMULATED).sum())
    return [
        span(f" ▶ {len(scene) - stale - simulated:,} real", marks.REAL_STYLE),
        span(f"  → {simulated:,} simulated", "green"),
        span(f"  {marks.STALE} {stale:,} stale", marks.STALE_STYLE if stale else "dim"),
        span("  ⠒⠒ trail", "dim"),
        span("  ⠒⠒ plan", "blue"),
        span("  ⠒⠒ door", marks.DOOR_STYLE),
    ]


def _paragraph(lead: Line, text: str, style: str, width: int) -> list[Line]:
    indent = Segment.get_line_length(lead)
    rows = textwrap.wrap(printable(text[:_LONGEST_TEXT]), max(width - indent, 1), break_on_hyphens=False)
    return [[*([span(" " * indent)] if number else lead), span(row, style)] for number, row in enumerate(rows)]


def _side(bearing: float) -> str:
    if abs(bearing) < _AHEAD:
        return "ahead"
    return "left" if bearing > 0 else "right"


def _rate(hertz: float) -> Segment:
    return span(f"{hertz:.0f} Hz" if hertz >= 3 or not hertz else f"{hertz:.1f} Hz")


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if abs(seconds) < 1 else f"{seconds:.1f} s"
