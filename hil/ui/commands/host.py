from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hil.core.errors import InputError
from hil.core.text import printable
from hil.ui.commands.options import seconds_of


def host(
    name: Annotated[str, Argument(help="This host's name in the bench.")],
    broker: Annotated[str, Option(metavar="URL", help="The broker of this host's subnet.")],
    run_id: Annotated[str | None, Option(metavar="ID", help="Default: the run that waits for this host.")] = None,
    wait: Annotated[str, Option(metavar="TIME", help="How long to wait for the run to appear.")] = "10min",
) -> None:
    """Join a run from another machine. The scenario's modules are imported from the current folder."""
    import asyncio

    from hil.core.settings import check_name
    from hil.core.user_code.project import Project
    from hil.host.process import run_host
    from hil.wire.discovery import as_broker, find_run

    try:
        name = check_name(name)
    except ValueError as error:
        raise InputError(str(error)) from None
    address = as_broker(broker)
    timeout = seconds_of("--wait", wait)
    print(printable(f"Looking for a run on {address.url}."), flush=True)
    run = asyncio.run(find_run(address, run_id, awaiting=name, timeout=timeout))
    print(printable(f"Joining run {run} as '{name}'."), flush=True)
    with Project(Path.cwd()):
        run_host(name, run, address)
    print("Done.")
