import os
import sys
from pathlib import Path

from hil.ui.commands.options import JsonFlag
from hil.ui.commands.run import run_to_verdict


def demo(as_json: JsonFlag = False) -> None:
    """Run a demonstration: a robot on a fake serial port crosses a crowd."""
    import tempfile

    from hil.run.run import Run
    from hil.shipped import shipped
    from hil.wire.mosquitto import find_program

    scenario = shipped("scenarios") / "demo.yaml"
    bench = shipped("scenarios") / "demo.bench.yaml"
    record = os.access(".", os.W_OK) or Path(tempfile.mkdtemp(prefix="hil-demo-"), "demo.mcap")
    if find_program():
        run_to_verdict(Run(scenario, bench=bench, fake=True, record=record), as_json)
    else:
        notice = "Mosquitto is not installed, so this runs the software-only scenario on the in-memory bus."
        print(notice, file=sys.stderr if as_json else sys.stdout)
        run_to_verdict(Run(scenario, speed=2 if sys.stdout.isatty() else None, record=record), as_json)
