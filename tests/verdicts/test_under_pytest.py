"""Tests that once passed, or were skipped, although their runs proved nothing or had failed."""

import re

import pytest

from tests.plugin.sessions import ARRIVES, CLEAR, TOO_CLOSE, Session, errand, write_files

TESTS = """
import pytest

def test_never_advances(hil_run):
    hil_run("clear.yaml")

def test_never_advances_and_expects_a_failure(hil_run):
    hil_run("arrives.yaml", expect="fail")

def test_never_advances_and_expects_no_verdict(hil_run):
    hil_run("clear.yaml", expect="invalid")

def test_expects_a_failure_that_has_yet_to_come(hil_run):
    hil_run("arrives.yaml", expect="fail").advance(0.1)

def test_without_checks(hil_run):
    hil_run("unchecked.yaml").wait()

def test_without_checks_on_purpose(hil_run):
    hil_run("unchecked.yaml", expect="unchecked").wait()

def test_with_checks_of_its_own(hil_run):
    hil_run("unchecked.yaml").wait_until(lambda scene: scene["rover"].position[0] > 1.2, within=2)

@pytest.fixture
def fails_afterwards(hil_run):
    yield
    hil_run("too-close.yaml").wait()

def test_with_a_run_in_a_teardown(fails_afterwards):
    pass

@pytest.fixture
def fails_and_skips(hil_run):
    hil_run("too-close.yaml").wait()
    pytest.skip("not today")

def test_whose_fixture_skips_after_a_failure(fails_and_skips):
    pass

def test_skips_after_a_failure(hil_run):
    hil_run("too-close.yaml").advance(1)
    pytest.skip("not today")

def test_skips_in_time(hil_run):
    hil_run("arrives.yaml").advance(0.1)
    pytest.skip("not today")

def test_skips_at_once(hil_run):
    hil_run("clear.yaml")
    pytest.skip("not today")
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    scenarios = {"clear": [CLEAR], "arrives": [ARRIVES], "too-close": [TOO_CLOSE], "unchecked": []}
    files = {f"{name}.yaml": errand(*checks) for name, checks in scenarios.items()}
    return Session(write_files(tmp_path_factory.mktemp("project"), files | {"test_runs.py": TESTS}))


@pytest.mark.parametrize(
    ("name", "outcome", "text"),
    [
        ("test_never_advances", "error", "never let its run advance"),
        ("test_never_advances_and_expects_a_failure", "error", "never let its run advance"),
        ("test_never_advances_and_expects_no_verdict", "error", "never let its run advance"),
        ("test_expects_a_failure_that_has_yet_to_come", "error", "no check has failed yet"),
        ("test_without_checks", "error", "nothing was checked"),
        ("test_without_checks_on_purpose", "passed", ""),
        ("test_with_checks_of_its_own", "passed", ""),
        ("test_with_a_run_in_a_teardown", "error", "clearance:rover.*recording: "),
        ("test_skips_after_a_failure", "failure", "clearance:rover.*1 s judged"),
        ("test_skips_in_time", "skipped", "not today"),
        ("test_skips_at_once", "skipped", "not today"),
    ],
)
def test_outcome(session, name, outcome, text):
    assert session.outcome(name)[0] == outcome, session.output
    assert re.search(text, session.outcome(name)[1], re.DOTALL)


def test_a_fixture_that_skips_hides_no_failure_and_the_recordings_of_errors_are_kept(session):
    assert "ERROR test_runs.py::test_whose_fixture_skips_after_a_failure" in session.output
    kept = " ".join(path.name for path in (session.folder / "runs").iterdir())
    assert "test_with_a_run_in_a_teardown" in kept
    assert "test_skips_in_time" not in kept
