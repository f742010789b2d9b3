"""The game of tag, and the manual's examples of sensors and minds."""

import numpy as np
import pytest

from hil.models.stages import STAGES
from tests.support import ROOT, SCENARIOS, Simulated, room
from tests.test_docs import blocks


@pytest.mark.parametrize(("radio", "all_tagged"), [("default", True), ("off", False)])
def test_the_chasers_win_at_tag_only_with_their_coordinator(radio, all_tagged):
    result = Simulated(SCENARIOS / "tag.yaml", [f"agents.coordinator.sensors.0.mode={radio}"])
    assert {name: each.passed for name, each in result.outcomes().items()} == {
        "all tagged": all_tagged,
        "no_overlap": True,
    }
    assert result.said("jamming")
    of_the_minds = {each.stage for each in result.decisions} - set(STAGES["robot"])
    assert of_the_minds == {"transition", "options", "forecast", "utilities", "choice"}


def test_the_rover_in_the_manual(write):
    result = Simulated(write("s.yaml", blocks(ROOT / "docs" / "sensors.md", "yaml")[0]), ["duration=1s"])
    assert [len(result.said(subject)) for subject in ("scan", "detections", "odometry")] == [11, 51, 51]


def test_the_minds_and_the_model_in_the_manual(write):
    write("manual.py", "\n".join(blocks(ROOT / "docs" / "agents.md", "python")))
    entries = [
        {"id": "w", "kind": "robot", "at": [8.5, 5], "mind": "manual:Wanderer", "sensors": [{"type": "lidar"}]},
        {"id": "l", "kind": "agent", "count": 2, "area": [[3, 2], [4, 3]], "mind": "manual:Loner"},
        {"id": "d", "kind": "manual:Dust", "count": 20, "area": [[1, 5], [6, 9]], "speed": 1},
    ]
    result = Simulated(write("s.yaml", room(*entries, duration="5s")))
    assert len([each for each in result.decisions if each.stage == "transition"]) == 3
    assert np.linalg.norm((result.path("l-0") - result.path("l-1"))[-1, 1:3]) > 2
    assert np.ptp(result.path("d-0")[:, 1]) > 0.05
