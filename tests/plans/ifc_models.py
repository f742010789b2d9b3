"""Makes IFC models with ifcopenshell's API. All arguments are metres in the building's own axes."""

import cmath
import math

import numpy as np
from ifcopenshell.api import aggregate, context, feature, geometry, project, root
from ifcopenshell.api.unit import add_conversion_based_unit, add_si_unit, assign_unit
from ifcopenshell.util.shape_builder import ShapeBuilder

UNITS = {"m": 1.0, "mm": 0.001, "ft": 0.3048}


def rectangle(left, bottom, right, top):
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


class Building:
    def __init__(self, schema="IFC4", unit="m", angle=0.0, offset=(0, 0, 0)):
        self.file = file = project.create_file(schema)
        self._unit = UNITS.get(unit, 1.0)
        self._angle = angle
        self._offset = offset
        if schema == "IFC2X3":  # It demands an owner of each entity.
            organisation = file.createIfcOrganization(Name="lab")
            file.createIfcPersonAndOrganization(file.createIfcPerson(FamilyName="author"), organisation)
            file.createIfcApplication(organisation, "1", "tests", "tests")
        self.add("IfcProject")
        if unit == "ft":
            assign_unit(file, [add_conversion_based_unit(file, "foot")])
        elif unit:
            assign_unit(file, [add_si_unit(file, "LENGTHUNIT", "MILLI" if unit == "mm" else None)])
        model = context.add_context(file, "Model")
        self._body = context.add_context(file, "Model", "Body", "MODEL_VIEW", parent=model)

    def point(self, x, y):
        """Where a point of the building lies in the file."""
        point = complex(x, y) * cmath.rect(1, self._angle) + complex(*self._offset[:2])
        return point.real, point.imag

    def add(self, kind, name=None, **attributes):
        element = root.create_entity(self.file, kind, name=name)
        for key, value in attributes.items():
            setattr(element, key, value)
        return element

    def place(self, element, x, y, z, heading=0.0):
        cos, sin = math.cos(self._angle + heading), math.sin(self._angle + heading)
        matrix = np.eye(4)
        matrix[:2, :2] = [[cos, -sin], [sin, cos]]
        matrix[:3, 3] = *self.point(x, y), z + self._offset[2]
        geometry.edit_object_placement(self.file, element, matrix)
        return element

    def storey(self, name, z):
        return self.place(self.add("IfcBuildingStorey", name, Elevation=z / self._unit), 0, 0, z)

    def solid(self, kind, corners, z, height, name=None, holes=(), **attributes):
        builder = ShapeBuilder(self.file)
        outline, *inner = (builder.polyline(np.divide(each, self._unit), closed=True) for each in (corners, *holes))
        prism = builder.extrude(builder.profile(outline, inner_curves=inner), height / self._unit)
        element = self.add(kind, name, **attributes)
        geometry.assign_representation(self.file, element, builder.get_representation(self._body, prism))
        return self.place(element, 0, 0, z)

    def box(self, kind, sides, z, height, name=None, **attributes):
        return self.solid(kind, rectangle(*sides), z, height, name, **attributes)

    def opening(self, wall, sides, z, height=2.1):
        opening = self.box("IfcOpeningElement", sides, z, height)
        feature.add_feature(self.file, opening, wall)
        return opening

    def door(self, wall, sides, z, name=None, **attributes):
        """A door that has only its opening."""
        door = self.add("IfcDoor", name, **attributes)
        feature.add_filling(self.file, self.opening(wall, sides, z), door)
        return door

    def bare_door(self, x, y, z, heading, width, name):
        """A door that has only a placement and a size."""
        door = self.add("IfcDoor", name, OverallWidth=width / self._unit, OverallHeight=2.1 / self._unit)
        return self.place(door, x, y, z, heading)

    def join(self, whole, *parts):
        aggregate.assign_object(self.file, list(parts), whole)

    def save(self, path="b.ifc"):
        self.file.write(str(path))
        return path


def shell(building, *heights):
    """12 by 8 m inside one wall that spans all storeys, which are named L0, L1 and so on."""
    for number, z in enumerate(heights):
        building.storey(f"L{number}", z)
    outside = rectangle(-0.3, -0.3, 12.3, 8.3)
    return building.solid("IfcWall", outside, heights[0], heights[-1] + 3 - heights[0], holes=[rectangle(0, 0, 12, 8)])
