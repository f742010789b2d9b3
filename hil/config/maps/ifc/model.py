"""Opens an IFC file, and meshes the elements that matter to a floor plan."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ifcopenshell
import ifcopenshell.geom
import numpy as np
from ifcopenshell.util.element import get_aggregate
from ifcopenshell.util.placement import get_local_placement
from ifcopenshell.util.unit import calculate_unit_scale

from hil.config.maps.floor_plans import origin_for, refuse_if_too_large
from hil.config.maps.ifc.meshes import Element, Mesh
from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.wording import counted, quoted

_OBSTACLES = (
    *("IfcWall", "IfcCurtainWall", "IfcColumn", "IfcWindow", "IfcPlate", "IfcMember"),
    *("IfcRailing", "IfcStair", "IfcStairFlight", "IfcRamp", "IfcRampFlight"),
)
_END = b"END-ISO-10303-21"
_BYTES_AT_THE_END = 65_536
_DEFLECTION = 0.005  # metres between a curved surface and its mesh


class Model:
    """All lengths are metres, and x and y count from the origin that `origin_for` chose."""

    def __init__(self, path: Path, notes: list[str]) -> None:
        self._file = _open(path)
        self.schema: str = self._file.schema
        self._classes = {each.name() for each in ifcopenshell.schema_by_name(self._file.schema_identifier).entities()}
        self.unit = _unit(self._file)
        """Metres in one of the file's units. Meshes come in metres, but attributes and placements do not."""
        if not self.all("IfcBuildingStorey"):
            raise InputError("the model has no storeys (IfcBuildingStorey). Export it with its levels.")
        self.unmeshed: list[Element] = []
        self._settings: Any = ifcopenshell.geom.settings()  # type: ignore[no-untyped-call]
        self._settings.set("use-world-coords", True)
        self._settings.set("mesher-linear-deflection", _DEFLECTION)
        self._origin = np.zeros(3)
        obstacles = self.meshes(self._obstacles())
        if not obstacles:
            raise InputError("the model has no walls or columns with a shape. Export the architecture, in 3D.")
        if self.unmeshed:
            names = quoted(element.Name or element.GlobalId for element in self.unmeshed)
            notes.append(f"no shape could be made of {counted(len(self.unmeshed), 'obstacle')}, left out: {names}")
        points = np.vstack([mesh.points for mesh in obstacles])
        refuse_if_too_large(points, "Check the model's unit, and look for a stray element.")
        self._origin[:2] = origin_for(points, notes)
        self.obstacles = [Mesh(mesh.element, mesh.triangles - self._origin) for mesh in obstacles]

    def all(self, *classes: str) -> list[Element]:
        """With those of their subclasses, in the order of the file. A class that is newer than the file has none."""
        known = self._classes.intersection(classes)
        return sorted({element for name in known for element in self._file.by_type(name)}, key=lambda each: each.id())

    def mesh(self, element: Element) -> Mesh | None:
        """None if the element has no shape of its own, as a stair that consists of flights has none."""
        if element.Representation is None:
            return None
        try:
            shape: Any = ifcopenshell.geom.create_shape(self._settings, element)
            vertices = np.reshape(shape.geometry.verts, (-1, 3))
            faces = np.reshape(shape.geometry.faces, (-1, 3))
        except RuntimeError:
            faces = np.empty((0, 3))
        if len(faces):
            return Mesh(element, vertices[faces] - self._origin)
        if not element.IsDecomposedBy:
            self.unmeshed.append(element)
        return None

    def meshes(self, elements: Iterable[Element]) -> list[Mesh]:
        return [mesh for element in elements if (mesh := self.mesh(element))]

    def placement(self, element: Element) -> tuple[Floats, Floats] | None:
        """The element's origin and its x axis."""
        if element.ObjectPlacement is None or not element.ObjectPlacement.is_a("IfcLocalPlacement"):
            return None
        matrix = get_local_placement(element.ObjectPlacement)
        return matrix[:3, 3] * self.unit - self._origin, matrix[:3, 0]

    def _obstacles(self) -> list[Element]:
        """A wall may leave its shape to its layers, and a curtain wall to its panels."""
        wholes = set(self.all(*_OBSTACLES))
        parts = self.all("IfcBuildingElementPart", "IfcBuildingElementProxy", "IfcSlab")
        return sorted(wholes | {part for part in parts if get_aggregate(part) in wholes}, key=lambda each: each.id())


def _open(path: Path) -> Any:
    content = path.read_bytes()
    beginning = content[:_BYTES_AT_THE_END]
    if b"ISO-10303-21" not in beginning:
        raise InputError("this is not an IFC model, which begins with ISO-10303-21.")
    # The parser would give the first part of the building, and not complain.
    if _END not in content[-_BYTES_AT_THE_END:]:
        raise InputError(f"the file is cut short: it does not end with {_END.decode()}. Copy or export it again.")
    if not re.search(rb"FILE_SCHEMA[\s(]*'IFC", beginning, re.IGNORECASE):
        raise InputError("this is a STEP file, but its FILE_SCHEMA is not IFC. Export the building as IFC.")
    try:
        with tempfile.NamedTemporaryFile(suffix=".ifc") as copy:  # Given text, the parser does not say what is wrong.
            copy.write(_escaped(content).encode())
            copy.flush()
            return ifcopenshell.open(copy.name)
    except (ifcopenshell.Error, OSError, RuntimeError) as error:
        raise InputError(f"the model cannot be read ({error}). Export it again, as IFC2X3 or IFC4.") from None


def _escaped(content: bytes) -> str:
    """IFC demands an escape for each letter beyond ASCII. Some programs write none, and the parser drops the letter."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return re.sub(r"[^\0-\x7f]", lambda letter: f"\\X4\\{ord(letter[0]):08X}\\X0\\", text)


def _unit(file: Any) -> float:
    assignments = [project.UnitsInContext for project in file.by_type("IfcProject")[:1] if project.UnitsInContext]
    if not any(getattr(unit, "UnitType", None) == "LENGTHUNIT" for each in assignments for unit in each.Units):
        raise InputError("the model states no unit of length (IfcUnitAssignment). Export it with its units.")
    return calculate_unit_scale(file)
