from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hil.core.text import printable


def doctor(
    broker: Annotated[str | None, Option(metavar="URL", help="A broker to examine.")] = None,
    bench: Annotated[Path | None, Option(metavar="FILE", help="Also examine this bench's brokers and devices.")] = None,
) -> None:
    """Examine Mosquitto, brokers, serial ports, ROS domains and timers. No serial port is opened."""
    from hil.config.bench import Bench, load_bench
    from hil.ui.doctor import examine
    from hil.wire.discovery import as_broker

    levels = set()
    for finding in examine([as_broker(broker)] if broker else [], load_bench(bench) if bench else Bench()):
        print(printable(f"{finding.level:8}{finding.subject}: {finding.detail}"), flush=True)
        levels.add(finding.level)
    if "problem" in levels:
        raise typer.Exit(2)
