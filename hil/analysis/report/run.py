"""The report of one run."""

import math
from collections.abc import Mapping
from operator import attrgetter

import numpy as np
from markupsafe import Markup

from hil.analysis.account.repeat_command import command_to_repeat
from hil.analysis.outlines import outlines_of
from hil.analysis.report import charts
from hil.analysis.report.animation import AGENT, SOURCE, SPEED, UNIT
from hil.analysis.report.collect import CLOSE_UP_NS, Failure, ReportData
from hil.analysis.report.density import Density
from hil.analysis.report.downsample import Curve
from hil.analysis.report.floor_plans import AnimatedMap
from hil.analysis.report.page import render
from hil.analysis.report.proximity import Clearance
from hil.core.messages import Source
from hil.core.time import to_ns, to_seconds
from hil.record.reader import Recording

_MOST_LINES = 6  # in one chart


def render_report(recording: Recording) -> str:
    data = ReportData(recording)
    scenario = recording.scenario
    snapshots = list(data.series.snapshots)
    for failure in data.failures:
        snapshots += failure.series.snapshots
    of_failures = [outline for failure in data.failures for outline in failure.account.outlines]
    of_checks = [outline for check in scenario.checks for outline in outlines_of(check, scenario)]
    world_map = AnimatedMap(scenario, snapshots, of_failures, of_checks)
    first = next((failure.account for failure in data.failures), None)
    span = (data.start, data.end)
    animation = world_map.data() | {
        "start": data.start,
        "end": data.end,
        "tiles": data.grids.data(),
        "realWord": "fake" if recording.header.fake else "real",
        "opensAt": {"t": first.incident.began if first else data.start, "agents": first.agents if first else ()},
    }

    def over_time(curve: Curve, y: str, limit: float | None = None) -> Markup:
        return charts.lines({"": curve.points}, charts.TIME, y, span, limit)

    def clearance_chart(clearance: Clearance) -> Markup:
        curves: charts.Series = {to: gap.curve.points for to, gap in clearance.gaps.items() if gap.least}
        return charts.lines(curves, charts.TIME, "clearance (m)", span, clearance.limit)

    def compared(owners: Mapping[str, object], attribute: str, y: str) -> Markup:
        """Chart one curve for each host or device. If there are too many, show the curves with the highest peaks."""
        every = {name: attrgetter(attribute)(each) for name, each in owners.items()}
        curves = {name: curve.points for name, curve in every.items() if curve}
        shown = sorted(curves, key=lambda name: -np.nanmax(curves[name][:, 1]))[:_MOST_LINES]
        return charts.lines({name: curves[name] for name in sorted(shown)}, charts.TIME, y, span)

    return render(
        "run.html",
        title=f"{scenario.name}: {data.result.verdict if data.result else 'incomplete'}",
        script="map.js",
        recording=recording,
        data=data,
        valid_until=data.valid_until,
        map=world_map,
        animation=animation,
        interval=to_seconds(data.series.interval_ns),
        close_up=to_seconds(CLOSE_UP_NS),
        density=Density(scenario, data.series.snapshots, world_map.view),
        measures=data.measures.summary(to_ns(data.end)),
        measure_curve=lambda name: Curve.stepped(*data.measures.series(name), data.end),
        over_time=over_time,
        clearance_chart=clearance_chart,
        command=command_to_repeat(recording),
        compared=compared,
        speed_chart=lambda failure: _speed_chart(data, failure),
    )


def _speed_chart(data: ReportData, failure: Failure) -> Markup | None:
    """A chart of the speeds of a failure's agents around the time of the failure."""
    snapshots = failure.series.snapshots
    series = {}
    for agent in map(data.scenario.numbers.__getitem__, failure.account.agents[:_MOST_LINES]):
        rows = [
            snapshot.poses[(snapshot.poses[:, AGENT] == agent) & (snapshot.poses[:, SOURCE] != Source.STALE)]
            for snapshot in snapshots
        ]
        speeds = [row[0, SPEED] * UNIT if len(row) else math.nan for row in rows]
        if np.isfinite(speeds).any():
            series[data.scenario.names[agent]] = np.column_stack(
                [[to_seconds(snapshot.t_ns) for snapshot in snapshots], speeds]
            )
    return charts.lines(series, charts.TIME, "speed (m/s)") if series else None
