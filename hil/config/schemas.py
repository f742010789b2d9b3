"""JSON Schemas of scenario and bench files, from the models that read them. They let editors complete and underline.

A schema accepts every valid file. What takes more than one key to tell, or a user's own class, is for `hil validate`.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from hil.analysis.checks import CHECKS, settings_of
from hil.analysis.conditions import CONDITIONS
from hil.config.bench import BenchFile
from hil.config.faults import FAULTS
from hil.config.scenario import ScenarioFile
from hil.core.model import Model
from hil.core.user_code.classes import load_class
from hil.hardware.drivers import DRIVERS, find_driver
from hil.models import KINDS
from hil.models.sensors import SENSORS

Schema = dict[str, Any]
Family = Mapping[str, type[BaseModel]]

_TEXT = {"type": ["string", "number"]}  # `id: 7` is a name too


def scenario_schema() -> Schema:
    kinds, sensors = (
        {name: load_class(reference, Model).Settings for name, reference in models.items()}  # type: ignore[type-abstract]
        for models in (KINDS, SENSORS)
    )
    checks = {name: settings_of(name) for name in (*CONDITIONS, *CHECKS)}
    schema, of = _schemas(ScenarioFile, kinds, sensors, checks, FAULTS)
    schema["$defs"]["sensor"] = _chosen_by("type", sensors, of)
    for settings in kinds.values():
        entry = schema["$defs"][of[settings]["$ref"].rpartition("/")[2]]
        entry["required"] = ["id"]  # The map may supply the rest.
        entry["properties"]["sensors"] = {"type": "array", "items": {"$ref": "#/$defs/sensor"}}
        entry["properties"]["at"] = {"anyOf": [entry["properties"]["at"], _TEXT]}  # or a place
    keys = schema["properties"]
    keys["agents"]["items"] = _chosen_by("kind", kinds, of)
    keys["checks"]["items"], keys["faults"]["items"] = _keyed(checks, of), _keyed(FAULTS, of)
    return schema | {"title": "hil scenario"}


def bench_schema() -> Schema:
    drivers = {name: find_driver(name).Settings for name in DRIVERS}
    schema, of = _schemas(BenchFile, drivers)
    schema["$defs"]["device"] = _chosen_by("driver", drivers, of)
    device = {"$ref": "#/$defs/device"}
    one_or_more = {"if": {"type": "array"}, "then": {"items": device}, "else": device}
    schema["properties"]["devices"] = {"type": "object", "additionalProperties": one_or_more}
    return schema | {"title": "hil bench"}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | _TEXT

    def function_before_schema(self, schema: Any) -> Schema:
        return self._with_short_forms(super().function_before_schema(schema), schema)

    def function_wrap_schema(self, schema: Any) -> Schema:
        return self._with_short_forms(super().function_wrap_schema(schema), schema)

    def model_schema(self, schema: Any) -> Schema:
        """pydantic would put `additionalProperties` beside the short forms, where it sees none of the keys."""
        full = super().model_schema(schema)
        if "anyOf" in full:
            full.pop("additionalProperties", None)
        return full

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    @staticmethod
    def _with_short_forms(full: Schema, schema: Any) -> Schema:
        """A validator that sees the input first may also take a short form, such as one item for a list."""
        is_exact = "json_schema_input_schema" in schema or full.get("type") in ("number", "integer")
        return full if is_exact else {"anyOf": [full, {}]}


def _schemas(file: type[BaseModel], *families: Family) -> tuple[Schema, dict[type[BaseModel], Schema]]:
    """The file's schema with all definitions, and a reference to each member of the families."""
    models = [file, *(model for family in families for model in family.values())]
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)
    schema = {"$schema": _AsWritten.schema_dialect} | schema["$defs"].pop(file.__name__) | schema
    return schema, {model: references[model, "validation"] for model in models}


def _chosen_by(key: str, family: Family, of: dict[type[BaseModel], Schema]) -> Schema:
    """One key says which the others are. It can also name a class of the user's own."""
    cases = [
        {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": of[model]}
        for name, model in family.items()
    ]
    names = {"anyOf": [{"enum": list(family)}, {"type": "string"}]}
    return {"type": "object", "properties": {key: names}, "allOf": cases}


def _keyed(family: Family, of: dict[type[BaseModel], Schema]) -> Schema:
    keys = {name: {"anyOf": [of[model], {"type": "null"}]} for name, model in family.items()}
    return {"type": "object", "properties": keys, "additionalProperties": False, "minProperties": 1, "maxProperties": 1}
