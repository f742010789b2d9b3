"""For how long a run can be believed."""

from hil.analysis.report.survey import Survey


def valid_until(survey: Survey) -> float:
    """The end of the run or, if it is invalid, the first sign of why. Without a verdict, nothing is vouched for."""
    if survey.result is None:
        return 0.0
    if survey.result.verdict != "invalid":
        return survey.end
    # A host or a device is silent for a while before it is given up.
    silences = [gap.start for gap in survey.proximity.timeline.gaps]
    return min([survey.end, *silences, *(_onset(problem, survey) or 0.0 for problem in survey.result.problems)])


def _onset(problem: str, survey: Survey) -> float | None:
    """None where the recording does not show when the problem began, so that it may have been there throughout."""
    events = survey.events.lines
    if "lacks data" in problem:
        return min((gap.start for gap in survey.proximity.timeline.gaps), default=None)
    if "was stopped because" in problem:
        return next((event.t for event in events if event.what == "warning"), None)
    for name, host in survey.hosts.items():
        if problem.startswith((f"host '{name}' could not keep time", f"host '{name}' cannot keep time")):
            return host.first_miss
    return next((event.t for event in events if event.what == "error" and event.text[:200] == problem[:200]), None)
