import json
import re

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from hil.config.schemas import bench_schema, scenario_schema
from tests.support import LOBBY, ROOT, SCENARIOS, hil


@pytest.fixture(scope="module")
def validators():
    schemas = {"scenario": scenario_schema(), "bench": bench_schema()}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    return {name: Draft202012Validator(schema) for name, schema in schemas.items()}


def complaints(validators, text):
    data = YAML(typ="safe").load(text)
    return [error.message for error in validators["scenario" if "agents" in data else "bench"].iter_errors(data)]


def test_every_shipped_and_documented_file_fits_its_schema(validators):
    texts = [file.read_text() for file in (*SCENARIOS.rglob("*.yaml"), *(ROOT / "devices").rglob("*.yaml"))]
    for page in (ROOT / "docs").rglob("*.md"):
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        texts += [block for block in blocks if "\n---" not in block]
    texts = [text for text in texts if re.search("^(duration|devices):", text, re.MULTILINE)]
    assert len(texts) > 40
    assert [(text[:80], found) for text in texts if (found := complaints(validators, text))] == []


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        (LOBBY, "max_speed", "max_sped"),
        (LOBBY, "clearance", "clearence"),
        (LOBBY, "at_least", "atleast"),
        (LOBBY, "bounds", "bonds"),
        (SCENARIOS / "lobby.bench.yaml", "wheel_radius", "radius"),
    ],
)
def test_a_misspelt_key_is_underlined(validators, file, right, wrong):
    assert wrong in " ".join(complaints(validators, file.read_text().replace(f"{right}:", f"{wrong}:")))


def test_the_command_prints_it():
    assert "arduino-diffdrive" in json.dumps(json.loads(hil("schema", "bench").stdout)["$defs"]["device"])
