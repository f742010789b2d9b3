"""Fits the mappings under a bench's `outside` to its devices and to a scenario."""

import dataclasses
import itertools
from typing import TYPE_CHECKING

from hil.config.document import Document
from hil.config.server_mapping import ServerMapping, each_rule, overlap
from hil.core.errors import SettingError, suggest
from hil.core.messages import ROBOT_ORDER, ROBOT_STATUS
from hil.core.scenario import Entry, Scenario
from hil.models.robot.reporting import robots_reporting_to

if TYPE_CHECKING:
    from hil.config.bench import Bench


def check_servers(document: Document, bench: "Bench") -> None:
    """No mapped topic may be a device's, on whichever broker. Two addresses can lead to one, and --fake joins them."""
    for (name, mapping), agent in itertools.product(bench.mappings.items(), bench.devices):
        drivers = bench.drivers_of(agent)
        with bench.project.running():
            commanded = [topic for driver in drivers for topic in driver.command_topics()]
            reported = [topic for driver in drivers for topic in driver.topics()]
        clashes = (
            ("send", mapping.send, commanded, f"'{agent}' takes commands there, and these would pass no safety gate"),
            ("read", mapping.read, commanded, f"'{agent}' takes commands there, and these would pass no safety gate"),
            ("send", mapping.send, reported, f"'{agent}' reports there, so this would pass for its device"),
        )
        for key, rules, filters, harm in clashes:
            for (subject, rule), other in itertools.product(each_rule(rules), filters):
                if overlap(rule.filter, other):
                    raise document.error(f"'{rule.topic}' can be {other}. {harm}.", "outside", name, key, subject)


def attach_server(entry: Entry, mapping: ServerMapping, scenario: Scenario, is_shared: bool) -> Entry:
    """The entry, which now hears what its server is sent. A bench that tests share may map more than this one needs."""
    for ours, theirs in mapping.names.items():
        if ours in scenario.numbers and str(theirs) in scenario.numbers.keys() - mapping.names.keys():
            raise SettingError(
                f"the server would take it for the agent '{theirs}'. Rename that one too.", "names", ours
            )
    if not is_shared:
        for name in mapping.names.keys() - scenario.numbers.keys():
            raise SettingError(f"there is no agent '{name}'. {suggest(name, scenario.names[:1000])}", "names", name)
        if (ROBOT_STATUS in mapping.send or ROBOT_ORDER in mapping.read) and not robots_reporting_to(
            entry.id, scenario
        ):
            raise SettingError(
                f"no robot of the scenario has `reports_to: {entry.id}`, so none would hear this server."
            )
    return dataclasses.replace(entry, hears=tuple(dict.fromkeys([*entry.hears, *mapping.send])))
