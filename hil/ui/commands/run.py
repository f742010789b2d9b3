import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from hil.ui.commands.options import (
    BrokerOption,
    ClusterOption,
    HostsOption,
    JsonFlag,
    NoRecordFlag,
    RecordOption,
    RunIdOption,
    SetOption,
    SpeedOption,
    choose_recording,
)

if TYPE_CHECKING:
    from hil.analysis.account.account import Account
    from hil.analysis.result import Result
    from hil.run.run import Run
    from hil.ui.junit import JUnitFile


def run(
    scenario: Annotated[Path, Argument(help="The scenario file.")],
    bench: Annotated[Path | None, Option(metavar="FILE", help="The wiring: brokers, hosts and devices.")] = None,
    fake: Annotated[bool, Option("--fake", help="Replace each device by its fake, armed, on private brokers.")] = False,
    arm: Annotated[bool, Option("--arm", help="Let the devices move, and a mapping use a shared broker.")] = False,
    clock: Annotated[
        Literal["lockstep", "paced"] | None, Option(help="Default: paced with devices, --fake or --speed.")
    ] = None,
    speed: SpeedOption = None,
    coarsen: Annotated[bool, Option("--coarsen", help="Under overload, lengthen step periods where allowed.")] = False,
    broker: BrokerOption = None,
    hosts: HostsOption = 1,
    cluster: ClusterOption = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the scenario's.")] = None,
    duration: Annotated[str | None, Option(metavar="TIME", help="Default: the scenario's.")] = None,
    assignments: SetOption = None,
    record: RecordOption = None,
    no_record: NoRecordFlag = False,
    run_id: RunIdOption = None,
    as_json: JsonFlag = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
) -> None:
    """Run a scenario and judge its checks.

    Exit status: 0 passed, 1 a check failed, 2 bad input, 3 the run was invalid.
    """
    from hil.run.run import Run
    from hil.ui.junit import JUnitFile

    report = JUnitFile(junit, scenario) if junit else None
    # Users' modules may print as they are imported.
    with report or contextlib.nullcontext(), contextlib.redirect_stdout(sys.stderr):
        prepared = Run(
            scenario,
            bench=bench,
            fake=fake,
            arm=arm,
            clock=clock,
            speed=speed,  # type: ignore[arg-type]
            coarsen=coarsen,
            broker=broker,
            hosts=hosts,
            cluster=cluster,
            seed=seed,
            duration=duration,
            set=assignments or (),
            record=choose_recording(record, no_record),
            run_id=run_id,
        )
    run_to_verdict(prepared, as_json, report)


def run_to_verdict(prepared: "Run", as_json: bool, junit: "JUnitFile | None" = None) -> None:
    from hil.analysis.explanation import accounts_in
    from hil.analysis.result import EXIT_STATUS
    from hil.ui.console import Console
    from hil.ui.dashboard.process import has_a_terminal
    from hil.ui.progress import follow, show_result

    console = Console(sys.stderr if as_json else sys.stdout)
    with_dashboard = has_a_terminal() and not as_json
    with junit or contextlib.nullcontext(), contextlib.redirect_stdout(sys.stderr):  # The user's minds may print.
        result = follow(prepared, console, with_dashboard)
    if junit:
        junit.write(result)
    if as_json:
        print(result.to_json())
    else:
        show_result(result, console, accounts_in(result) or _accounts_without_a_recording(prepared, result))
    raise typer.Exit(EXIT_STATUS[result.verdict])


def _accounts_without_a_recording(run: "Run", result: "Result") -> "list[Account]":
    """They have no facts, but their command records the run."""
    if result.verdict != "fail" or run.plan.resume_point is not None:
        return []
    from hil.analysis.account.account import Account
    from hil.analysis.account.incident import incidents_of
    from hil.analysis.account.repeat_command import command_to_run

    command = command_to_run(run.plan.header(run.id, Path("run.mcap")), Path())
    return [Account(incident, command, incident.agents) for incident in incidents_of(result, run.plan.scenario)[:1]]
