import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from hil.core.errors import InputError

if TYPE_CHECKING:
    from hil.run.launch import Run
    from hil.ui.junit import JUnitFile

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else, on standard output.")]


def run(
    scenario: Annotated[Path, Argument(help="The scenario file.")],
    bench: Annotated[Path | None, Option(metavar="FILE", help="The wiring: brokers, hosts and devices.")] = None,
    fake: Annotated[bool, Option("--fake", help="Replace each device by its fake, armed, on private brokers.")] = False,
    arm: Annotated[bool, Option("--arm", help="Let the devices move.")] = False,
    clock: Annotated[
        Literal["lockstep", "paced"] | None, Option(help="Default: paced with a bench or --speed.")
    ] = None,
    speed: Annotated[str | None, Option(metavar="X|auto", help="Simulated seconds per second.")] = None,
    coarsen: Annotated[bool, Option("--coarsen", help="Under overload, lengthen periods within their bounds.")] = False,
    broker: Annotated[str | None, Option(metavar="memory|managed|URL", help="Default: the bench's.")] = None,
    hosts: Annotated[int, Option(metavar="N", help="Spread the simulated agents over N processes.")] = 1,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the scenario's.")] = None,
    duration: Annotated[str | None, Option(metavar="TIME", help="Default: the scenario's.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="PATH=VALUE", help="As in agents.rover.max_speed=0.3.")
    ] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Default: a new file under runs/.")] = None,
    no_record: Annotated[bool, Option("--no-record", help="Keep no recording.")] = False,
    run_id: Annotated[str | None, Option(metavar="ID", help="The run's name in topics. Default: random.")] = None,
    as_json: JsonFlag = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
) -> None:
    """Run a scenario and judge its checks.

    Exit status: 0 passed, 1 a check failed, 2 bad input, 3 the run was invalid.
    """
    from hil.run.launch import Run
    from hil.ui.junit import JUnitFile

    if record and no_record:
        raise InputError("give either --record or --no-record, not both.")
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
            seed=seed,
            duration=duration,
            set=assignments or (),
            record=record or not no_record,
            run_id=run_id,
        )
    run_to_verdict(prepared, as_json, report)


def run_to_verdict(prepared: "Run", as_json: bool, junit: "JUnitFile | None" = None) -> None:
    from rich.console import Console

    from hil.run.result import EXIT_STATUS
    from hil.ui.progress import follow, show_result

    console = Console(file=sys.stderr if as_json else sys.stdout, highlight=False)
    with junit or contextlib.nullcontext(), contextlib.redirect_stdout(sys.stderr):  # for minds that print
        result = follow(prepared, console)
    if as_json:
        print(result.to_json())
    else:
        show_result(result, console)
    if junit:
        junit.write(result)
    raise typer.Exit(EXIT_STATUS[result.verdict])
