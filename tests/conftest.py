import contextlib
import os
from pathlib import Path

import pytest

from hil.core.user_code.project import Project
from tests.browser import browser, page
from tests.support import EARLIER_PROCESSES, PROGRAMS, LabBroker, descendants, write_yaml

__all__ = ["browser", "page"]

SLOW_FOLDERS = ("from_recording", "plugin", "run", "sweeps", "ui", "verdicts", "viewer")


def pytest_collection_modifyitems(items):
    """The slow files start first, so that no worker is left with a long one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FOLDERS)


@pytest.fixture(autouse=True, scope="session")
def _private_folder_of_the_worker(tmp_path_factory):
    """For the fixtures that several tests share. Two workers may run the same one, with the same run id, at once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("x")))
        yield


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch, tmp_path_factory):
    """Recordings land in the test's own folder, and `hil ctl` finds only the test's own runs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("x")))


@pytest.fixture(autouse=True)
def _no_ros_network(monkeypatch):
    """The ROS settings of the developer's own shell must not lead a test to a lab's robots."""
    monkeypatch.delenv("ROS_DOMAIN_ID", raising=False)
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")


@pytest.fixture(autouse=True)
def _own_processes():
    EARLIER_PROCESSES.clear()
    EARLIER_PROCESSES.update(descendants())


@pytest.fixture
def broker():
    """A real Mosquitto on loopback that the test can restart, freeze and kill."""
    with LabBroker() as running:
        yield running


@pytest.fixture
def write(tmp_path):
    """write(name, text or data) saves a file in the test's folder, and returns its path."""
    return lambda name, content: write_yaml(tmp_path / name, content)


@pytest.fixture
def enter():
    """enter(folder) makes its modules importable until the test ends, for a test that steps an engine itself."""
    with contextlib.ExitStack() as stack:
        yield lambda folder: stack.enter_context(Project(folder))


@pytest.fixture
def in_one_process(monkeypatch):
    """Minds and checks get no process of their own, which saves a second per run in a test that is not about that."""
    monkeypatch.setattr(Project, "can_isolate", lambda project, references: False)


@pytest.fixture
def reference_data():
    folder = os.environ.get("HIL_REFERENCE_DATA")
    if not folder:
        pytest.skip("needs the public reference data: set HIL_REFERENCE_DATA to its folder")
    return Path(folder)


@pytest.fixture
def minds(tmp_path):
    """Puts the module `gossip` beside the test's scenarios."""
    (tmp_path / "gossip.py").symlink_to(PROGRAMS / "gossip.py")
