from pathlib import Path
from xml.etree import ElementTree

import pytest

from hil import InputError, Run
from hil.ui.junit import JUnitFile
from tests.plugin.sessions import ARRIVES, TOO_CLOSE, errand
from tests.record.support import command


def suite_in(path):
    suite = ElementTree.parse(path).find("testsuite")
    return suite, tuple(int(suite.get(key)) for key in ("tests", "failures", "errors"))


def test_each_check_is_a_case_and_names_stay_text(write):
    odd = {"clearance": TOO_CLOSE["clearance"] | {"name": 'a <b> & "c" ]]> é'}}
    scenario = write("a.yaml", errand(ARRIVES, odd) | {"name": "bell\a \x1b[31m \uffff"})
    assert command("run", scenario, "--junit", "new/a.xml", "--record", "a.mcap").returncode == 1
    suite, counts = suite_in("new/a.xml")
    assert (suite.get("name"), counts) == (r"bell\x07 \x1b[31m \uffff", (2, 1, 0))
    passed, failed = suite.findall("testcase")
    assert (passed.get("name"), failed.get("name")) == ("reaches:rover", 'a <b> & "c" ]]> é')
    assert "; value 0.75; margin -0.25" in failed.findtext("failure")
    assert float(passed.get("time")) + float(failed.get("time")) == pytest.approx(float(suite.get("time")), abs=0.002)
    assert float(passed.get("time")) > 0
    assert "recording: a.mcap" in failed.findtext("failure")


def test_an_invalid_run_is_an_error_and_no_failure(write):
    with Run(write("a.yaml", errand(ARRIVES, TOO_CLOSE)), speed=0.1, record=False) as run:
        run.stop()
        JUnitFile(Path("a.xml"), Path("a.yaml")).write(run.wait())
    suite, counts = suite_in("a.xml")
    assert counts == (2, 0, 2)
    assert suite.find("testcase/error").get("message") == "invalid run: the run was stopped before its end"


def test_a_run_that_cannot_start_replaces_an_old_pass(write):
    write("a.xml", '<testsuite tests="1"><testcase name="old"/></testsuite>')
    assert command("run", "missing.yaml", "--junit", "a.xml").returncode == 2
    suite, counts = suite_in("a.xml")
    assert counts == (1, 0, 1)
    assert suite.find("testcase").get("time") == "0.000"
    assert "cannot read missing.yaml" in suite.findtext("testcase/error")


@pytest.mark.parametrize(("path", "cause"), [("a.yaml", "is not JUnit XML"), (".", "Is a directory")])
def test_a_bad_path_is_refused_before_the_run(write, path, cause):
    scenario = write("a.yaml", "duration: 1s")
    with pytest.raises(InputError, match=cause):
        JUnitFile(Path(path), scenario)
    assert scenario.read_text() == "duration: 1s"
