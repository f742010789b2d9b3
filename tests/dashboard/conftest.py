import pytest

import hil
from tests.dashboard.runs import STUDY
from tests.support import PROGRAMS, write_yaml


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "thinker.py").symlink_to(PROGRAMS / "thinker.py")
    return write_yaml(folder / "study.yaml", STUDY)


@pytest.fixture(scope="session")
def failed(study):
    """The recording of the study."""
    return hil.Recording(hil.Run(study, record=study.with_suffix(".mcap")).wait().recording)
