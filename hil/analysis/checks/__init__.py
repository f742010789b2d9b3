"""The checks, by their key in a scenario."""

from typing import Any

from hil.analysis.check import Check, CheckSettings
from hil.analysis.checks.after import After
from hil.analysis.checks.always import Always, Never
from hil.analysis.checks.eventually import Eventually
from hil.analysis.checks.figure import Figure
from hil.analysis.checks.lift import Lift
from hil.analysis.checks.matches import Matches
from hil.analysis.checks.opens import Opens
from hil.analysis.checks.service import Service
from hil.analysis.conditions import CONDITIONS
from hil.analysis.conditions.position import ReachesSettings
from hil.core.errors import InputError, suggest
from hil.core.scenario import CheckSpec, Scenario

CHECKS: dict[str, type[Check[Any]]] = {
    "always": Always,
    "never": Never,
    "eventually": Eventually,
    "after": After,
    "figure": Figure,
    "lift": Lift,
    "matches": Matches,
    "opens": Opens,
    "service": Service,
}


def settings_of(kind: str) -> type[CheckSettings]:
    if found := CHECKS.get(kind) or CONDITIONS.get(kind):
        return found.Settings
    raise InputError(f"there is no check '{kind}'. {suggest(kind, [*CONDITIONS, *CHECKS])}")


def build_check(spec: CheckSpec, scenario: Scenario) -> Check[Any]:
    """This imports the user's code, if the check names any."""
    settings = settings_of(spec.type).model_validate(spec.settings)
    if spec.type in CHECKS:
        return CHECKS[spec.type].build(settings, scenario)
    condition = CONDITIONS[spec.type](settings, scenario)
    return Eventually(condition, settings.within) if isinstance(settings, ReachesSettings) else Always(condition)


def classes_named_by(*specs: CheckSpec) -> list[str]:
    """The `module:Class` of each user-defined quantity that the checks need."""
    return [settings["class"] for spec in specs for kind, settings in clauses_of(spec) if kind == "python"]


def clauses_of(spec: CheckSpec) -> list[tuple[str, dict[str, Any]]]:
    """The check itself and the conditions in it, each with its keys. This imports nothing."""
    clauses = (spec.settings, spec.settings.get("then") or {}) if spec.type in CHECKS else ()
    conditions = [(kind, each) for clause in clauses for kind, each in clause.items() if kind in CONDITIONS and each]
    return [(spec.type, spec.settings), *conditions]
