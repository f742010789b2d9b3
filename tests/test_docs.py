"""The manual's examples work, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from hil import Run
from hil.run.files.bench import load_bench
from tests.support import ROOT, SCENARIOS

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *ROOT.glob("[bd]*/README.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages(wanted):
    return pytest.mark.parametrize("page", [page for page in PAGES if wanted(page)], ids=lambda page: page.name)


def benches_on(page):
    return [block for block in blocks(page, "yaml") if re.search(r"^(devices|hosts|broker):", block, re.MULTILINE)]


@pages(lambda page: "](" in page.read_text())
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pages(lambda page: blocks(page, "python"))
def test_python_examples(page, tmp_path):
    (tmp_path / "scenarios").symlink_to(SCENARIOS)
    for block in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", block], check=True)


@pages(benches_on)
def test_bench_stanzas(page, write):
    for block in benches_on(page):
        assert load_bench(write("bench.yaml", block)).plain()


def test_the_patrol(write):
    page = ROOT / "docs" / "agents.md"
    write("patrol.py", blocks(page, "python")[0])
    assert Run(write("patrol.yaml", blocks(page, "yaml")[0]), record=False).wait().verdict == "pass"
