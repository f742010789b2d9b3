"""The built-in checks, by their key in a scenario."""

from typing import Any

from hil.analysis.check import Check
from hil.core.errors import InputError, suggest
from hil.core.plugins import load_class

CHECKS = {
    "clearance": "hil.analysis.checks.clearance:Clearance",
    "lift": "hil.analysis.checks.lift:Lift",
    "no_overlap": "hil.analysis.checks.no_overlap:NoOverlap",
    "reaches": "hil.analysis.checks.reaches:Reaches",
    "service": "hil.analysis.checks.service:Service",
}


def find_check(name: str) -> type[Check[Any]]:
    if name not in CHECKS:
        raise InputError(f"there is no check '{name}'. {suggest(name, CHECKS)}")
    return load_class(CHECKS[name], Check)  # type: ignore[type-abstract]
