import sys
from typing import Annotated, Literal

from typer import Argument

from hil.core.errors import InputError
from hil.ui.commands.options import JsonFlag, LiveBrokerOption, LiveRunOption

Command = Literal[
    "status", "pause", "resume", "step", "advance", "rewind", "stop", "speed", "period", "arm", "disarm", "place",
    "inject",
]  # fmt: skip

# The required arguments. Every other command has one optional argument, the agent.
_ARGUMENTS = {
    "status": (),
    "speed": ("speed",),
    "period": ("agent", "period"),
    "advance": ("time",),
    "rewind": ("time",),
    "inject": ("fault",),
    "place": ("agent", "x", "y", "heading"),
}


def ctl(
    command: Annotated[Command, Argument(metavar="COMMAND")],
    arguments: Annotated[list[str] | None, Argument(metavar="[ARGUMENT]...")] = None,
    run_id: LiveRunOption = None,
    broker: LiveBrokerOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Pause, resume, step, stop, arm or change a live run.

    \b
    status                          show time, hosts, devices and checks
    pause|resume|step|stop [AGENT]  the whole run, or one agent or entry
    arm|disarm [AGENT]              all devices and mappings, or one
    place AGENT X Y HEADING         tell the run where a real robot is
    advance TIME                    run a paused run for this long
    rewind TIME                     go back to this time (software only)
    inject FAULT                    as in 'jam: {agent: door, lasts: 5s}'
    speed X|auto                    simulated seconds per second
    period AGENT TIME               set the step period, within its bounds
    """
    from hil.run.connect import connect

    names = _ARGUMENTS.get(command, ("agent",))
    values = arguments or []
    if len(values) > len(names) or (command in _ARGUMENTS and len(values) < len(names)):
        raise InputError(f"usage: hil ctl {command} {' '.join(names).upper()}")
    given: dict[str, object] = dict(zip(names, values, strict=False))
    if command == "place":
        given = {"agent": values[0], "goal": tuple(values[1:])}
    reply = connect(run_id, broker).request(command, **given)
    assert reply.status is not None
    if as_json:
        shown = reply.status if command == "status" else reply
        print(shown.model_dump_json(exclude={"id", "display_data", "center", "outcome"}))
    elif command == "status":
        from hil.ui.console import Console
        from hil.ui.status import status_view

        Console(sys.stdout).print(status_view(reply.status))
    else:
        print(f"{command}: confirmed, at {reply.at:.3f} s")
