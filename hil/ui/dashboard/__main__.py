"""The dashboard of `hil run`, as `DashboardProcess` starts it. It loads while the run starts, and waits for its cue."""

import contextlib
import os
import sys

from hil.core.errors import HilError
from hil.host.child_process import on_parent_exit
from hil.run.connect import connect
from hil.ui.dashboard.app import Dashboard
from hil.ui.feeds import LiveFeed


def _main(run: str, lifeline: int) -> None:
    if os.read(lifeline, 1):
        with contextlib.suppress(HilError):  # The run is over, and says why itself.
            dashboard = Dashboard(LiveFeed(connect(run)), is_the_runs_own=True)
            on_parent_exit(lifeline, dashboard.close)
            dashboard.take_the_terminal()
            sys.exit(dashboard.return_code)


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
