"""The keys of `world` that say how a map is read. `hil map` has an option for each."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from hil.core.settings import Settings

Unit = Literal["mm", "cm", "m", "in", "ft"]
METRES: dict[Unit, float] = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}


def _as_a_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


LayerNames = Annotated[tuple[str, ...], BeforeValidator(_as_a_list, json_schema_input_type=tuple[str, ...] | str)]


class Layers(Settings):
    """None leaves the choice to the layers' names."""

    walls: Annotated[LayerNames, Field(min_length=1)] | None = None
    doors: LayerNames | None = None
    places: LayerNames | None = None


class MapOptions(Settings):
    trust_free_thresh: bool = False
    unit: Unit | None = None
    layers: Layers = Layers()
