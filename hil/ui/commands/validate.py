from pathlib import Path
from typing import Annotated

from typer import Argument

from hil.core.errors import InputError
from hil.core.text import printable
from hil.core.wording import counted

_BENCH_KEYS = {"broker", "devices", "hosts", "subnets", "outside", "programs"}
_SCENARIO_KEYS = {"agents", "world", "duration"}


def validate(files: Annotated[list[Path], Argument(help="Scenarios and benches.")]) -> None:
    """Check scenarios and benches without running them.

    If exactly one scenario is given, each bench is also checked against that scenario.
    """
    from hil.config.bench import resolve_bench
    from hil.config.document import Document
    from hil.config.faults import refuse_if_ineffective
    from hil.config.scenario_source import ScenarioSource
    from hil.core.user_code.project import Project

    errors = []
    sources = {}
    benches = {}
    scenario_files = 0
    for file in files:
        try:
            document = Document(file)
            keys = document.data.keys()
            if not keys & _SCENARIO_KEYS and (keys & _BENCH_KEYS or "bench" in file.name):
                benches[file] = resolve_bench(document, Project(document.folder, *(each.parent for each in files)))
            else:
                scenario_files += 1
                sources[file] = ScenarioSource.of(document)
                scenario = sources[file].scenario
                contents = f"{counted(len(scenario.names), 'agent')} and {counted(len(scenario.checks), 'check')}"
                print(printable(f"{file}: a valid scenario, with {contents}"))
                for warning in scenario.warnings:
                    print(printable(f"{file}: warning: {warning}"))
        except InputError as error:
            errors.append(str(error))
    to_fit = list(sources.values()) if scenario_files == 1 else []
    for file, bench in benches.items():
        try:
            for source in to_fit:
                scenario = source.with_entries_for(bench.agents).scenario
                bench.attach(scenario)
                for fault in scenario.faults:
                    refuse_if_ineffective(fault, scenario, bench.devices)
            print(printable(f"{file}: a valid bench, with {counted(len(bench.devices), 'device')}"))
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
