import shutil
import subprocess

import pytest

from hil.wire.mosquitto import find_program
from tests.support import PASSWORD, ROOT, LabBroker


@pytest.fixture
def lab(tmp_path):
    """The configuration in broker/, set up by the steps in its README."""
    shutil.copytree(ROOT / "broker", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("secrets"))
    subprocess.run(["./make-certificates", "localhost", "127.0.0.1"], check=True, capture_output=True)
    for user in ("hil", "watcher", "outside", "rover", "entrance"):
        subprocess.run([find_program("mosquitto_passwd"), "-b", "secrets/passwords", user, PASSWORD], check=True)
    settings = [
        line for line in (tmp_path / "mosquitto.conf").read_text().splitlines() if not line.startswith("listener")
    ]
    with LabBroker(settings) as broker:
        yield broker
