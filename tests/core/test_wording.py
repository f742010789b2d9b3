"""Counts have the right plural, and a list of choices keeps the useful ones."""

import ast
import re

import pytest

from hil.analysis.checks import CHECKS, settings_of
from hil.analysis.conditions import CONDITIONS
from hil.config.scenario import load_scenario
from hil.core.errors import InputError, suggest
from hil.core.wording import counted, listed
from hil.models.robot.settings import RobotSettings
from tests.support import ROOT, hil, room

ROVER = {"id": "rover", "kind": "robot", "at": [1, 1]}


def test_counts():
    assert [counted(count, "error") for count in (0, 1, 2, 1200)] == ["0 errors", "1 error", "2 errors", "1,200 errors"]
    assert [counted(count, "body", "bodies") for count in (1, 2)] == ["1 body", "2 bodies"]


def test_validate_counts_one_of_each(write):
    scenario = write("s.yaml", room(ROVER, checks=[{"speed": {"agent": "rover", "at_most": 1}}]))
    bench = write("b.yaml", {"devices": {"rover": {"driver": "create2", "port": "/dev/none"}}})
    assert hil("validate", scenario, bench).stdout.splitlines() == [
        f"{scenario}: a valid scenario, with 1 agent and 1 check",
        f"{bench}: a valid bench, with 1 device",
    ]


def test_no_message_puts_a_count_that_can_be_one_before_a_fixed_plural():
    nouns = "agent-steps|checks|devices|errors|mutants|readings|requests|runs|seeds|ticks|topics"
    over_a_limit = {("sweeps/design.py", "count")}
    found = set()
    for path in (ROOT / "hil").rglob("*.py"):
        for text in (node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.JoinedStr)):
            for value, after in zip(text.values, text.values[1:], strict=False):
                is_a_count = isinstance(value, ast.FormattedValue) and isinstance(after, ast.Constant)
                if is_a_count and re.match(rf" ({nouns})\b", after.value) and not ast.unparse(value.value).isupper():
                    found.add((path.relative_to(ROOT / "hil").as_posix(), ast.unparse(value.value)))
    no_counts = {("models/sensors/lidar.py", "sensor")}
    assert found - over_a_limit - no_counts == set()


def test_an_unknown_key_is_answered_with_every_key_and_the_kinds_own_first(write):
    with pytest.raises(InputError) as caught:
        load_scenario(write("s.yaml", room(ROVER | {"zzz": 1})))
    keys = str(caught.value).partition("unknown key 'zzz'. Choose from: ")[2].removesuffix(".").split(", ")
    assert sorted(keys) == sorted(field.alias or name for name, field in RobotSettings.model_fields.items())
    assert keys.index("max_speed") < keys.index("footprint") < keys.index("id")


def test_an_unknown_check_is_answered_with_every_check():
    with pytest.raises(InputError) as caught:
        settings_of("zzz")
    assert str(caught.value).endswith(f"Choose from: {', '.join([*CONDITIONS, *CHECKS])}.")


def test_a_list_that_must_be_cut_keeps_the_likeliest_names_and_counts_the_rest():
    names = [*(f"walker-{number}" for number in range(500)), "delivery-robot"]
    assert re.fullmatch(r"Choose from: delivery-robot(, walker-\d+){19} and 481 more\.", suggest("bot", names))
    assert listed(["/a", "/b", "/robot/odom"], like="/odom", most=1) == "/robot/odom and 2 more"
    assert listed(["b", "a"], like="a") == "b, a"
