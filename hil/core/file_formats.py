"""Names the format of a file, for the message that refuses it."""

import re
from pathlib import Path

BYTES_EXAMINED = 4096
DXF = "a DXF drawing"
IFC = "an IFC building model"
STEP = "a STEP or IFC model"

_BOM = rb"(?:\xef\xbb\xbf)?"
_XML = _BOM + rb"\s*<"
# The first match counts. No pattern may match the beginning of a YAML mapping or of a table.
_SIGNATURES = {
    _BOM + rb"(?:\s*999[ \r]*\n[^\n]*\n)*\s*0[ \r]*\nSECTION[ \r]*\n|AutoCAD Binary DXF": DXF,
    rb"AC10\d\d\0": "a DWG drawing",
    _BOM + rb"ISO-10303-21;.*FILE_SCHEMA[\s(]*'IFC": IFC,
    _BOM + rb"ISO-10303-21;": STEP,
    rb"glTF[\x01\x02]\0": "a glTF model",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"P[25]\r?\n": "a PGM image",
    rb"\x89MCAP": "an MCAP file (a recording or a ROS 2 bag)",
    rb"#ROSBAG V": "a ROS 1 bag",
    rb"SQLite format 3\0": "an SQLite database (such as a ROS 2 bag)",
    rb"PAR1\x15": "a Parquet table",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"PK\x03\x04.*(?:xl/|opendocument\.spreadsheet)": "a spreadsheet",
    rb"\xd0\xcf\x11\xe0": "a Microsoft Office or Revit file",
    rb"PK\x03\x04": "a ZIP archive",
    rb"\x1f\x8b": "a gzip archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"version https://git-lfs": "a Git LFS pointer (`git lfs pull` fetches the file itself)",
    _XML + rb"(?i:!doctype html|html\b)": "an HTML page",
    _XML + rb"(?:[?!].*<)?svg\b": "an SVG drawing",
    _XML + rb"(?:[?!].*<)?sdf\b": "a Gazebo SDF file",
    _XML + rb"(?:[?!].*<)?robot\b": "a URDF model",
    _XML + rb"\?xml": "an XML file",
}
_SUFFIXES = {
    ".csv": "a CSV table",
    ".dxf": DXF,
    ".obj": "an OBJ model",
    ".py": "a Python module",
    ".stl": "an STL model",
}


def format_of(content: bytes) -> str | None:
    """Such as `a DXF drawing`, by how the content begins. None for YAML, for a table and for what is not known."""
    beginning = content[:BYTES_EXAMINED]
    return next((name for pattern, name in _SIGNATURES.items() if re.match(pattern, beginning, re.DOTALL)), None)


def format_named(path: Path) -> str | None:
    """By the suffix, for formats with no sure beginning. A name proves little, so ask only once reading has failed."""
    return _SUFFIXES.get(path.suffix.lower())
