"""The units of a sweep's figures. The rows hold bare numbers, so the units come from the scenario's checks."""

from collections.abc import Iterable

from hil.analysis.checks import clauses_of
from hil.analysis.figures import FigureName
from hil.core.scenario import CheckSpec
from hil.sweeps.statistics.table import FIGURE, VALUE

_NO_COLLISION = "no_collision"  # Its value is a gap or, in a contact, minus the speed of the impact.
_WAITING = ("reaches", "eventually")  # Until their condition has held, their margin is that of the condition.

# Empty for a count, for a share, and for what only the user knows.
OF_CONDITIONS = {
    "reaches": "m",
    "inside": "m",
    "outside": "m",
    "clearance": "m",
    "no_overlap": "m",
    _NO_COLLISION: "m",
    "protective_field": "s",
    "time_to_collision": "s",
    "speed": "m/s",
    "density": "per m²",
    "state": "",
    "decided": "",
    "reading_age": "s",
    "missed_ticks": "",
    "surplus_time": "s",
    "delay": "s",
    "measure": "",
    "python": "",
}
OF_CHECKS = {"reaches": "s", "eventually": "s", "after": "s", "lift": "s", "opens": "s", "service": "s"}
OF_CHECKS |= {"matches": "m or s"}  # It reports the arrival in place of the path, if only the arrival fails.
OF_FIGURES: dict[FigureName, str] = {
    "success": "",
    "time": "s",
    "path_length": "m",
    "spl": "",
    "intimate_time": "s",
    "personal_time": "s",
    "frozen_time": "s",
    "jerk": "m/s³",
    "contacts_caused": "",
    "contacts_suffered": "",
    "delay_caused": "s",
}


class Units:
    def __init__(self, checks: Iterable[CheckSpec] = ()) -> None:
        self._checks = {" ".join(check.name.splitlines()): check for check in checks}

    def of_column(self, column: str) -> str:
        if column.startswith(FIGURE):
            return next((unit for name, unit in OF_FIGURES.items() if column.endswith(f".{name}")), "")
        check = self._checks.get(column.removeprefix(VALUE)) if column.startswith(VALUE) else None
        if check is None:
            return ""
        if check.type not in OF_CHECKS and _condition_of(check) == _NO_COLLISION:
            return "m; m/s if < 0"
        return _unit_of(check)

    def of_result(self, name: str, value: float | None) -> str:
        """The unit of a check's value and margin in one run."""
        check = self._checks.get(name)
        if check is None:
            return ""
        condition = _condition_of(check)
        if check.type in _WAITING and value is None:
            return "m/s" if condition == _NO_COLLISION else OF_CONDITIONS[condition]
        if check.type not in OF_CHECKS and condition == _NO_COLLISION and value is not None and value < 0:
            return "m/s"
        return _unit_of(check)

    def label(self, column: str) -> str:
        """The column's name, with its unit if it has one."""
        unit = self.of_column(column)
        return f"{column} ({unit})" if unit else column


def _unit_of(check: CheckSpec) -> str:
    if check.type == "figure":
        return OF_FIGURES[check.settings["of"]]
    return OF_CHECKS.get(check.type) or OF_CONDITIONS[_condition_of(check)]


def _condition_of(check: CheckSpec) -> str:
    """The kind of the check's first condition. Empty for a check that stands alone."""
    return next((kind for kind, _ in clauses_of(check) if kind in OF_CONDITIONS), "")
