"""The report of one run."""

import math
from collections.abc import Mapping
from operator import attrgetter

import numpy as np
from markupsafe import Markup

from hil.analysis.report import charts
from hil.analysis.report.animation import AGENT, SOURCE, SPEED, UNIT
from hil.analysis.report.collect import CLOSE_UP_NS, Failure, Survey
from hil.analysis.report.downsample import Curve
from hil.analysis.report.floor_plans import Density, Map
from hil.analysis.report.page import render
from hil.core.messages import Source
from hil.core.time import to_ns, to_seconds
from hil.record.reader import Recording

_MOST_LINES = 6  # in one chart


def render_report(recording: Recording) -> str:
    survey, scenario = Survey(recording), recording.scenario
    world_map = Map(scenario, [*survey.reel.shots, *(s for failure in survey.failures for s in failure.reel.shots)])
    first = min(survey.failures, key=lambda failure: failure.t, default=None)
    film = world_map.data() | {
        "end": survey.end,
        "tiles": survey.grids.data(),
        "realWord": "fake" if recording.header.fake else "real",
        "opensAt": {"t": first.t, "agents": first.check.agents} if first else {"t": 0, "agents": []},
    }

    def over_time(curve: Curve, y: str, limit: float | None = None) -> Markup:
        return charts.lines({"": curve.points}, charts.TIME, y, (0, survey.end), limit)

    def compared(owners: Mapping[str, object], attribute: str, y: str) -> Markup:
        """One curve of each host or device. Of more than a chart can hold, it has those that rise highest."""
        curves = {name: curve.points for name, each in owners.items() if (curve := attrgetter(attribute)(each))}
        shown = sorted(curves, key=lambda name: -np.nanmax(curves[name][:, 1]))[:_MOST_LINES]
        return charts.lines({name: curves[name] for name in sorted(shown)}, charts.TIME, y, (0, survey.end))

    return render(
        "run.html",
        title=f"{scenario.name}: {survey.result.verdict if survey.result else 'incomplete'}",
        script="map.js",
        recording=recording,
        survey=survey,
        valid_until=survey.valid_until,
        map=world_map,
        film=film,
        interval=to_seconds(survey.reel.interval_ns),
        close_up=to_seconds(CLOSE_UP_NS),
        density=Density(scenario, survey.reel.shots, world_map.view),
        measures=survey.measures.summary(to_ns(survey.end)),
        measure_curve=lambda name: Curve.held(*survey.measures.series(name), survey.end),
        over_time=over_time,
        compared=compared,
        speed_chart=lambda failure: _speed_chart(survey, failure),
    )


def _speed_chart(survey: Survey, failure: Failure) -> Markup | None:
    """How fast the agents of a failure went around it."""
    shots, series = failure.reel.shots, {}
    for agent in failure.agents[:_MOST_LINES]:
        rows = [shot.poses[(shot.poses[:, AGENT] == agent) & (shot.poses[:, SOURCE] != Source.STALE)] for shot in shots]
        speeds = [row[0, SPEED] * UNIT if len(row) else math.nan for row in rows]
        if np.isfinite(speeds).any():
            series[survey.scenario.names[agent]] = np.column_stack([[to_seconds(shot.t_ns) for shot in shots], speeds])
    return charts.lines(series, charts.TIME, "speed (m/s)") if series else None
