"""An output replaces only an earlier output of its own kind."""

import shutil
from pathlib import Path

import pytest

import hil
from hil.ui import outputs
from hil.ui.outputs import check_output, output_file
from tests.record.support import command
from tests.support import ROOT, room
from tests.support import hil as run_hil

RELEASE = ROOT / "tests" / "compatibility" / "0.1.0"
RECORDING = RELEASE / "run.mcap"
SCENARIO = room({"id": "rover", "kind": "robot", "at": [1, 1]}, duration="100ms")
COMMANDS = {
    outputs.POSES: ["export", RECORDING],
    outputs.EVENTS: ["export", RECORDING],
    outputs.FOXGLOVE: ["export", RECORDING],
    outputs.RUN_REPORT: ["report", RECORDING],
    outputs.SWEEP_REPORT: ["sweep", "s.yaml", "--seeds", 1],
    outputs.JUNIT: ["run", "s.yaml"],
}
PAGE_OF_0_1_0 = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:{}">
<link rel="icon" href="data:,">
<title>{}</title>
"""
WRITTEN_BY_0_1_0 = {
    outputs.POSES: (RELEASE / "poses.csv").read_bytes(),
    outputs.EVENTS: (RELEASE / "events.csv").read_bytes(),
    outputs.FOXGLOVE: b"\x89MCAP0\r\n\x01\x0b\0\0\0\0\0\0\0\0\0\0\0\x03\0\0\0hil",
    outputs.RUN_REPORT: PAGE_OF_0_1_0.format("; script-src 'sha256-AAAA'", "a: sweep: pass").encode(),
    outputs.SWEEP_REPORT: PAGE_OF_0_1_0.format("", "lobby: sweep").encode(),
    outputs.JUNIT: b"<?xml version='1.0' encoding='utf-8'?>\n<testsuites>\n  <testsuite name=\"lobby\">",
}
USERS_FILES = [
    b"duration: 1s\n",
    b'<?xml version="1.0"?>\n<robot name="rover"><testsuite/></robot>',
    b"<testbed/>",
    b"<!doctype html>\n<html><head><title>lobby: pass</title>",
    b"t,agent,kind,x,y,z,heading,speed,source,my notes\n",
    b"\x89MCAP0\r\n\x01\x13\0\0\0\0\0\0\0\x04\0\0\0ros2\x07\0\0\0libmcap",
    RECORDING.read_bytes(),
]

each_kind = pytest.mark.parametrize("kind", COMMANDS, ids=lambda kind: kind.option)


@each_kind
def test_a_command_refuses_the_scenario_before_any_work_and_replaces_its_own_output(kind, write, tmp_path):
    scenario = write("s.yaml", SCENARIO)
    content = scenario.read_bytes()
    refused = command(*COMMANDS[kind], kind.option, "s.yaml")
    assert (refused.returncode, f"s.yaml is not {kind.name}" in refused.stderr) == (2, True)
    assert (list(tmp_path.iterdir()), scenario.read_bytes()) == ([scenario], content)

    Path("out").write_bytes(WRITTEN_BY_0_1_0[kind])
    assert command(*COMMANDS[kind], kind.option, "out").returncode == 0
    assert Path("out").read_bytes() != WRITTEN_BY_0_1_0[kind] or kind in (outputs.POSES, outputs.EVENTS)
    check_output(Path("out"), kind)
    for other in COMMANDS.keys() - {kind}:
        with pytest.raises(hil.InputError, match="never overwritten"):
            check_output(Path("out"), other)


@each_kind
@pytest.mark.parametrize("content", USERS_FILES, ids=range(len(USERS_FILES)))
def test_a_file_that_only_looks_alike_is_kept_also_behind_a_link(kind, content):
    Path("mine").write_bytes(content)
    Path("link").symlink_to("mine")
    for path in ("mine", "link"):
        with pytest.raises(hil.InputError, match=f"Choose another {kind.option}"), output_file(Path(path), kind):
            pass
    assert Path("mine").read_bytes() == content


def test_one_bad_path_stops_all_of_an_export(write):
    write("s.yaml", SCENARIO)
    assert command("export", RECORDING, "--csv", "poses.csv", "--foxglove", "s.yaml").returncode == 2
    assert not Path("poses.csv").exists()


def test_a_report_does_not_replace_a_page_that_lies_beside_the_recording(write):
    shutil.copy(RECORDING, "index.mcap")
    page = write("index.html", "<!doctype html><title>Our lab</title>")
    assert (command("report", "index.mcap").returncode, "Our lab" in page.read_text()) == (2, True)


def test_an_empty_file_and_a_pipe_are_written():
    Path("empty").touch()
    done = run_hil("export", RECORDING, "--csv", "empty", "--events", "/dev/stdout")
    assert done.stdout.startswith("t,agent,subject")
    assert Path("empty").read_text().startswith("t,agent,kind")


def test_a_file_that_is_saved_while_the_output_is_made_is_kept(tmp_path):
    with pytest.raises(hil.InputError, match="never overwritten"), output_file(Path("a"), outputs.SWEEP_REPORT):
        Path("a").write_text("mine")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("content", [b"duration: 1s", WRITTEN_BY_0_1_0[outputs.POSES]], ids=["scenario", "poses"])
def test_a_recording_and_a_sweeps_rows_replace_no_other_file(content, write):
    scenario = write("s.yaml", SCENARIO)
    Path("mine").write_bytes(content)
    with pytest.raises(hil.InputError, match="never overwritten"):
        hil.Run(scenario, record="mine").wait()
    with pytest.raises(hil.InputError, match="not a sweep's file"):
        hil.sweep(scenario, csv="mine")
    assert Path("mine").read_bytes() == content
