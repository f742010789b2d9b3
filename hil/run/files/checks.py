"""Reads the `checks` of a file, refusing those that cannot work in the scenario."""

from typing import Any

from hil.analysis.checks import find_check
from hil.core.scenario import CheckSpec, Scenario
from hil.run.files.document import Document


def resolve_checks(document: Document, items: list[dict[str, Any]], scenario: Scenario) -> tuple[CheckSpec, ...]:
    specs: dict[str, CheckSpec] = {}
    for index, item in enumerate(items):
        if len(item) != 1:
            raise document.error(
                "a check is one type with its keys, as in `- clearance: {agent: ID, at_least: 0.1}`.", "checks", index
            )
        [(kind, data)] = item.items()
        with document.at("checks", index, kind):
            check = find_check(kind)
        settings = document.parse(check.Settings, data, "checks", index, kind)
        with document.at("checks", index, kind):
            check(settings, scenario)
        if settings.name in specs:
            raise document.error(f"another check is named '{settings.name}'.", "checks", index, kind, "name")
        name = settings.name or (f"{kind}:{agent}" if (agent := getattr(settings, "agent", None)) else kind)
        name = f"{name}#{index + 1}" if name in specs else name
        specs[name] = CheckSpec(kind, name, settings.model_dump(mode="json", exclude_unset=True))
    return tuple(specs.values())
