"""JSON Schemas of scenario and bench files, made from their pydantic models. Editors use them to complete and check.

A schema accepts every valid file. Only `hil validate` finds errors that involve several keys or a user's own class.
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


def _settings_classes(models: Mapping[str, str]) -> Family:
    return {name: load_class(path, Model).Settings for name, path in models.items()}  # type: ignore[type-abstract]


def scenario_schema() -> Schema:
    kinds = _settings_classes(KINDS)
    sensors = _settings_classes(SENSORS)
    checks = {name: settings_of(name) for name in (*CONDITIONS, *CHECKS)}
    schema, references = _schemas(ScenarioFile, kinds, sensors, checks, FAULTS)
    schema["$defs"]["sensor"] = _chosen_by("type", sensors, references)
    for settings in kinds.values():
        entry = schema["$defs"][references[settings]["$ref"].rpartition("/")[2]]
        entry["required"] = ["id"]  # The map may supply the rest.
        entry["properties"]["sensors"] = {"type": "array", "items": {"$ref": "#/$defs/sensor"}}
        entry["properties"]["at"] = {"anyOf": [entry["properties"]["at"], _TEXT]}  # or a place
    keys = schema["properties"]
    keys["agents"]["items"] = _chosen_by("kind", kinds, references)
    keys["checks"]["items"] = _keyed(checks, references)
    keys["faults"]["items"] = _keyed(FAULTS, references)
    return schema | {"title": "hil scenario"}


def bench_schema() -> Schema:
    drivers = {name: find_driver(name).Settings for name in DRIVERS}
    schema, references = _schemas(BenchFile, drivers)
    schema["$defs"]["device"] = _chosen_by("driver", drivers, references)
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
        """pydantic would put `additionalProperties` beside the short forms, where it would forbid every key."""
        full = super().model_schema(schema)
        if "anyOf" in full:
            full.pop("additionalProperties", None)
        return full

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    @staticmethod
    def _with_short_forms(full: Schema, schema: Any) -> Schema:
        """A validator that runs before pydantic's own may also accept a short form, such as one item for a list."""
        is_exact = "json_schema_input_schema" in schema or full.get("type") in ("number", "integer")
        return full if is_exact else {"anyOf": [full, {}]}


def _schemas(file: type[BaseModel], *families: Family) -> tuple[Schema, dict[type[BaseModel], Schema]]:
    """The file's schema with all definitions, and a reference to each member of the families."""
    models = [file, *(model for family in families for model in family.values())]
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_AsWritten)
    schema = {"$schema": _AsWritten.schema_dialect} | schema["$defs"].pop(file.__name__) | schema
    return schema, {model: references[model, "validation"] for model in models}


def _chosen_by(key: str, family: Family, references: dict[type[BaseModel], Schema]) -> Schema:
    """The schema of a mapping in which `key` selects the other keys. Its value can also name a user's own class."""
    cases = [
        {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": references[model]}
        for name, model in family.items()
    ]
    names = {"anyOf": [{"enum": list(family)}, {"type": "string"}]}
    return {"type": "object", "properties": {key: names}, "allOf": cases}


def _keyed(family: Family, references: dict[type[BaseModel], Schema]) -> Schema:
    keys = {name: {"anyOf": [references[model], {"type": "null"}]} for name, model in family.items()}
    return {"type": "object", "properties": keys, "additionalProperties": False, "minProperties": 1, "maxProperties": 1}
