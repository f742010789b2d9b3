import os
import sys
from pathlib import Path

from hil.ui.commands.options import JsonFlag
from hil.ui.commands.run import run_to_verdict


def demo(as_json: JsonFlag = False) -> None:
    """Show a robot, behind a fake serial port, crossing a crowd."""
    import tempfile

    from hil.run.run import Run
    from hil.shipped import shipped
    from hil.wire.mosquitto import find_program

    scenario, bench = shipped("scenarios") / "demo.yaml", shipped("scenarios") / "demo.bench.yaml"
    record = os.access(".", os.W_OK) or Path(tempfile.mkdtemp(prefix="hil-demo-"), "demo.mcap")
    if find_program():
        run_to_verdict(Run(scenario, bench=bench, fake=True, record=record), as_json)
    else:
        excuse = "Mosquitto is not installed, so this runs the software-only scenario on the in-memory bus."
        print(excuse, file=sys.stderr if as_json else sys.stdout)
        run_to_verdict(Run(scenario, speed=2 if sys.stdout.isatty() else None, record=record), as_json)
