"""The dashboard process of `hil run`, which `DashboardProcess` starts.

It imports its modules while the run starts. It draws nothing until the parent sends a byte.
"""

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
        with contextlib.suppress(HilError):  # The run is over, and `hil run` prints the reason.
            dashboard = Dashboard(LiveFeed(connect(run)), started_by_run=True)
            on_parent_exit(lifeline, dashboard.close)
            dashboard.run_on_terminal()
            sys.exit(dashboard.return_code)


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
