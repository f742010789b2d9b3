import pytest

from tests.ros2.lab import RELEASES, Lab


@pytest.fixture(params=RELEASES)
def lab(request, tmp_path):
    """Once for each release of ROS 2."""
    with Lab(request.param, tmp_path) as lab:
        yield lab


@pytest.fixture
def jazzy(tmp_path):
    """For what does not depend on the release."""
    with Lab("jazzy", tmp_path) as lab:
        yield lab
