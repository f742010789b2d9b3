"""A file of a known format is named as that wherever it is refused, and a common mishap is told in plain words."""

import io
import socket
import ssl
import zipfile
from pathlib import Path

import pytest

from hil import InputError, Recording
from hil.config.document import Document
from hil.config.scenario import load_scenario
from hil.core.file_formats import format_of
from hil.core.tables import lines_of
from hil.ros.bags import open_bag
from hil.sweeps.statistics.table import Table
from hil.wire.broker import Broker
from tests.support import ROOT, room

WHAT_IS_READ = "Scenarios and benches are YAML. `world.map` takes ROS maps, Open-RMF buildings, IFC and DXF."
ROVER = {"id": "rover", "kind": "robot", "at": [1, 1]}
DXF = b"  0\r\nSECTION\r\n  2\r\nHEADER\r\n"
PDF = b"%PDF-1.4\n%\xe2\xe3"


def spreadsheet():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    return content.getvalue()


def saved(name, content):
    Path(name).write_bytes(content)
    return Path(name)


def refusal(read, *arguments):
    with pytest.raises((InputError, ValueError)) as caught:
        read(*arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "found"),
    [
        ("plan.dxf", DXF, "a DXF drawing"),
        ("commented", b"999\ndxflib 3\n  0\nSECTION\n", "a DXF drawing"),
        ("large.dxf", DXF + b"0\n" * 2_000_000, "a DXF drawing"),
        ("plan.dwg", b"AC1032\0\0\0", "a DWG drawing"),
        ("plan.ifc", b"ISO-10303-21;\nHEADER;\nFILE_SCHEMA(('IFC4'));\n", "an IFC building model"),
        ("plan.svg", b'<?xml version="1.0"?>\n<!-- a -->\n<svg/>', "an SVG drawing"),
        ("a.world", b'<?xml version="1.0"?>\n<sdf version="1.6"/>', "a Gazebo SDF file"),
        ("plan.pdf", PDF, "a PDF document"),
        ("plan.glb", b"glTF\2\0\0\0", "a glTF model"),
        ("plan.stl", b"solid a\nendsolid\n", "an STL model"),
        ("rows.csv", b"t,x,y\n0,1,2\n", "a CSV table"),
        ("run.mcap", b"\x89MCAP0\r\n", "an MCAP file (a recording or a ROS 2 bag)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_map_or_a_scenario_in_another_format(write, name, content, found):
    path = saved(name, content)
    message = f"{name} is {found}, not YAML. {WHAT_IS_READ}"
    assert refusal(load_scenario, path) == message
    if found not in ("a DXF drawing", "an IFC building model"):
        assert refusal(load_scenario, write("s.yaml", room(ROVER) | {"world": {"map": name}})).endswith(message)


def test_the_other_readers_name_the_format_too(write):
    sheet = saved("a.xlsx", spreadsheet())
    assert refusal(lines_of, sheet) == "a.xlsx is a spreadsheet, not a table of text. Save it as CSV in UTF-8."
    assert refusal(Table.read, sheet) == "a.xlsx is a spreadsheet, not the CSV file of a sweep."
    assert refusal(open_bag(saved("a.bag", PDF)).__enter__) == "a.bag is a PDF document, not a ROS bag."
    assert refusal(Recording, saved("a.bag", b"#ROSBAG V2.0\n")).startswith("a.bag is a ROS 1 bag, not a recording")
    thresholds = {"occupied_thresh": 0.65, "free_thresh": 0.196, "negate": 0}
    write("m.yaml", thresholds | {"image": saved("plan.dxf", DXF).name, "resolution": 0.05, "origin": [0, 0, 0]})
    image = refusal(load_scenario, write("s.yaml", room(ROVER) | {"world": {"map": "m.yaml"}}))
    assert image.endswith("it is not a whole PGM, PNG, BMP, JPEG, GIF or TIFF image. It begins as a DXF drawing.")


def test_no_shipped_scenario_or_table_is_taken_for_another_format():
    files = [path for path in (ROOT / "scenarios").rglob("*") if path.suffix in (".yaml", ".csv", ".txt")]
    texts = [*(path.read_bytes() for path in files), b"P5 0.0 1.0\n", b"0\n1\n", b"PAR1,x\n", b"glTF: a\n"]
    assert files
    assert set(map(format_of, texts)) == {None}


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        (b"a: 1\nname: caf\xe9 x\n", "s.yaml:2: this is not text in UTF-8. Save it as UTF-8."),
        (b"name: a: b\n", "put quotes around a value that has `: ` in it."),
        (b"a:\n    b: [1]\n  c: 2\n", "the keys of one entry must start in the same column."),
        (b"a: 1\nb:2\nc: 3\n", "A key needs a colon and a space after it."),
        (b"a: [1, 2\nb: 3\n", "A comma or a closing bracket is missing."),
    ],
)
def test_a_slip_in_yaml_has_its_remedy(content, ending):
    assert refusal(Document, saved("s.yaml", content)).endswith(ending)


def test_a_list_that_is_too_short(write):
    assert refusal(load_scenario, write("s.yaml", room())).endswith("agents: expected at least 1 item, not 0.")


def test_a_broker_that_cannot_be_used_is_explained_without_the_librarys_codes():
    broker = Broker(url="mqtts://127.0.0.1", ca_file=str(saved("ca.crt", b"text")))
    assert refusal(broker.tls).endswith(": it holds no certificate in PEM format.")
    Path("ca.crt").unlink()
    assert refusal(broker.tls).endswith(": No such file or directory.")
    unknown = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    assert ": no machine of that name was found. " in str(broker.unreachable(unknown))
    assert ": the TLS handshake failed, as it does on a port without TLS. " in str(
        broker.unreachable(ssl.SSLEOFError())
    )
