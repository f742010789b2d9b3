"""The manual's examples work, and its links lead somewhere."""

import re
import runpy
import shlex

import pytest
import typer
from ruamel.yaml import YAML

from hil import Run
from hil.config.bench import load_bench
from hil.config.scenario import load_scenario
from hil.ui.cli import app
from tests.support import ROOT, SCENARIOS, room

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *ROOT.glob("[bd]*/README.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages(wanted):
    return pytest.mark.parametrize("page", [page for page in PAGES if wanted(page)], ids=lambda page: page.name)


def benches_on(page):
    return [block for block in blocks(page, "yaml") if re.search(r"^(devices|hosts|broker):", block, re.MULTILINE)]


def scenarios_on(page):
    """Whole ones and parts of one, without those that need a file or a module of their own."""
    examples = [block for block in blocks(page, "yaml") if not re.search(r"\b(file|map|mind|class):", block)]
    return [block for block in examples if re.match(r"(duration|world|checks|sensors):|- ", block)]


def commands_on(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("hil ")]
    return [shlex.split(line.removesuffix("&"), comments=True)[1:] for line in lines]


def rows_without_a_meaning(text):
    for table in re.findall(r"(?:^ *\|.*\n){2,}", text, re.MULTILINE):
        header, _, *rows = (cells_of(line) for line in table.splitlines())
        if "Meaning" in header:
            column = header.index("Meaning")
            yield from (row[0] for row in rows if len(row) <= column or not row[column])


def cells_of(line):
    """A bar after a backslash is part of its cell."""
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip())[1:-1]]


def test_every_page_is_linked_to():
    targets = [(page, re.findall(r"\]\(([^)#]+\.md)", page.read_text())) for page in PAGES]
    assert set(PAGES) <= {(page.parent / target).resolve() for page, some in targets for target in some}


@pages(lambda page: "](" in page.read_text())
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pages(lambda page: "| Meaning |" in page.read_text())
def test_no_table_has_an_empty_meaning(page):
    assert list(rows_without_a_meaning(page.read_text())) == []


@pages(lambda page: blocks(page, "python"))
def test_python_examples(page, write, tmp_path):
    (tmp_path / "scenarios").symlink_to(SCENARIOS)
    for block in blocks(page, "python"):
        runpy.run_path(write("example.py", block))


@pages(commands_on)
def test_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    for name, *arguments in commands_on(page):
        commands[name].make_context(name, list(arguments))
        assert [word for word in arguments if word.startswith("scenarios/") and not (ROOT / word).exists()] == []


@pages(scenarios_on)
def test_scenarios_and_their_parts_are_valid(page, write):
    rover = {"id": "rover", "kind": "robot", "at": [5, 2]}
    for block in scenarios_on(page):
        match YAML(typ="safe").load(block):
            case [*agents]:
                keys = {"agents": agents}
            case {"sensors": sensors}:
                keys = {"agents": [rover | {"sensors": sensors}]}
            case keys:
                pass
        assert load_scenario(write("s.yaml", room(rover, size=(50, 50)) | keys)).names


@pages(benches_on)
def test_bench_stanzas(page, write):
    for block in benches_on(page):
        assert load_bench(write("bench.yaml", block)).for_recording()


def test_the_patrol(write):
    page = ROOT / "docs" / "agents.md"
    write("patrol.py", blocks(page, "python")[0])
    assert Run(write("patrol.yaml", blocks(page, "yaml")[0]), record=False).wait().verdict == "pass"


def test_the_jammed_door(write):
    [scenario] = blocks(ROOT / "docs" / "faults.md", "yaml")
    assert Run(write("jam.yaml", scenario), record=False).wait().verdict == "pass"
