import pytest

from hil import Recording
from hil.analysis.report.run import render_report


@pytest.fixture
def show(page, tmp_path):
    """show(recording) opens its report in the browser, and waits for the map. A request for anything else fails."""
    file, requests = tmp_path / "report.html", []
    page.on("request", lambda request: requests.append(request.url))

    def open_report(recording):
        file.write_text(render_report(Recording(recording)), encoding="utf-8")
        page.goto(file.as_uri())
        page.wait_for_selector("#play:enabled")
        return page

    yield open_report
    assert set(requests) <= {file.as_uri()}
