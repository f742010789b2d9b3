"""The viewer explains each kind of failure in the words of the other displays."""

import pytest
from playwright.sync_api import expect

import hil
from hil.analysis.account.account import accounts_of
from tests import failures
from tests.support import wait_for
from tests.viewer.pages import field, labels, shows, viewing


@pytest.mark.thorough
@pytest.mark.parametrize("name", failures.CASES)
def test_next_failure_goes_to_the_start_of_the_breach_and_gives_its_account(page, name, tmp_path):
    result = failures.record(name, tmp_path)
    [account] = accounts_of(hil.Recording(result.recording), result)
    with viewing(page, result.recording):
        page.keyboard.press("n")
        shows(page, f"paused at {account.incident.began:.1f} of")
        for text in (account.incident.headline, *account.lines()):
            expect(page.get_by_text(text, exact=True)).to_be_visible()
        expect(field(page, "Agent")).to_have_value(account.agents[0])
        wait_for(lambda: {outline.name for outline in account.outlines} <= labels(page))
        assert account.agents[0] in {label.partition(" (")[0] for label in labels(page)}
