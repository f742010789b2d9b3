import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hil.core.errors import InputError
from hil.core.text import printable
from hil.core.wording import counted
from hil.ui.commands.options import JsonFlag
from hil.ui.outputs import MAP_PICTURE, SAVED_MAP, check_output, output_file

if TYPE_CHECKING:
    from hil.ui.map_floors import MapFloor

_LayerOption = Annotated[list[str] | None, Option(metavar="LAYER", help="A layer of a DXF drawing. Repeatable.")]


def map(
    file: Annotated[
        Path, Argument(help="A ROS map, an Open-RMF building, an IFC model, a DXF drawing or a saved map.")
    ],
    output: Annotated[Path | None, Option(metavar="FILE", help="Draw it, as a .png or .svg file.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save it as JSON, which needs no extra.")] = None,
    unit: Annotated[str | None, Option(metavar="mm|cm|m|in|ft", help="Default: the one that the DXF states.")] = None,
    walls: _LayerOption = None,
    doors: _LayerOption = None,
    places: _LayerOption = None,
    trust_free_thresh: Annotated[bool, Option("--trust-free-thresh", help="As the key, for a ROS map.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say what is read from a map: its floors, walls, doors, lifts and places."""
    from hil.config.maps import saved
    from hil.config.maps.options import METRES, MapOptions
    from hil.config.maps.reading import read_map
    from hil.ui.map_floors import floors_of
    from hil.ui.map_picture import FORMATS, draw

    if unit is not None and unit not in METRES:
        raise InputError(f"--unit is one of {', '.join(METRES)}; not '{unit}'.")
    if output and output.suffix.lower() not in FORMATS:
        raise InputError("--output draws a .png or an .svg file. To keep the map itself, use --save.")
    for path, kind in ((output, MAP_PICTURE), (save, SAVED_MAP)):
        if path:
            check_output(path, kind)
    layers = {"walls": walls, "doors": doors, "places": places}
    options = MapOptions.model_validate({"unit": unit, "layers": layers, "trust_free_thresh": trust_free_thresh})
    source = read_map(file, options)
    floors = floors_of(source)
    if output:
        with output_file(output, MAP_PICTURE) as picture:
            picture.write(draw(floors, source.world.bounds, output.suffix.lower()))
    if save:
        with output_file(save, SAVED_MAP) as copy:
            copy.write(saved.as_text(source).encode())
    (left, bottom), (right, top) = source.world.bounds
    if as_json:
        whole = {"description": source.description, "bounds": source.world.bounds, "notes": source.notes}
        print(json.dumps({"floors": [_as_data(floor) for floor in floors], "lifts": source.lifts} | whole))
    else:
        lines = [
            f"{file}: {source.description}",
            f"x from {left:.2f} to {right:.2f} m, y from {bottom:.2f} to {top:.2f} m",
        ]
        lines += [line for floor in floors for line in _as_lines(floor)]
        lines += ["", *(f"note: {note}" for note in source.notes)] if source.notes else []
        print("\n".join(printable(line) for line in lines))
    for path in filter(None, (output, save)):
        print(printable(f"saved {path}"), file=sys.stderr)


def _as_data(floor: "MapFloor") -> dict[str, Any]:
    return {
        "name": floor.name,
        "z": floor.z,
        "walls": len(floor.walls),
        "doors": len(floor.doors),
        "doorways": floor.doors,
        "places": floor.places,
    }


def _as_lines(floor: "MapFloor") -> list[str]:
    counts = [counted(len(floor.walls), "wall segment"), counted(len(floor.doors), "door")]
    lines = ["", f"{floor.name}, at z = {floor.z:g} m: {', '.join(counts)}"]
    for name, ((x1, y1), (x2, y2)) in floor.doors.items():
        width = abs(complex(x2 - x1, y2 - y1))
        lines.append(f"  door   {_point((x1 + x2) / 2, (y1 + y2) / 2)}  {name} ({width:.2f} m wide)")
    lines += [
        f"  lift   {_point(*corners.mean(axis=0))}  {name} (with its door)" for name, corners in floor.lifts.items()
    ]
    lines += [f"  place  {_point(*point)}  {label}" for label, point in floor.labels.items()]
    return lines


def _point(x: float, y: float) -> str:
    return f"[{x:7.2f}, {y:7.2f}]"
