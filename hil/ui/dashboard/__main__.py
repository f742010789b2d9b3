"""The dashboard of `hil run`, as `DashboardProcess` starts it. It loads while the run starts, and waits for its cue."""

import contextlib
import os
import sys
import threading

from hil.core.errors import HilError
from hil.run.control import connect
from hil.ui.dashboard.app import Dashboard
from hil.ui.feeds import LiveFeed


def _main(run: str, lifeline: int) -> None:
    def leave_with_the_run() -> None:
        os.read(lifeline, 1)
        dashboard.close()

    if os.read(lifeline, 1):
        with contextlib.suppress(HilError):  # The run is over, and says why itself.
            dashboard = Dashboard(LiveFeed(connect(run)), is_the_runs_own=True)
            threading.Thread(target=leave_with_the_run, daemon=True).start()
            dashboard.take_the_terminal()
            sys.exit(dashboard.return_code)


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
