import functools
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hil.core.errors import InputError
from hil.core.extras import require_extra
from hil.core.text import printable
from hil.core.wording import counted
from hil.ui.commands.options import JsonFlag, RecordingArgument
from hil.ui.outputs import (
    EVENTS,
    FOXGLOVE,
    POSES,
    ROSBAG,
    check_output,
    check_output_folder,
    output_file,
    output_folder,
)
from hil.ui.recordings import open_recording

if TYPE_CHECKING:
    from hil.record.export.rosbag import WrittenBag
    from hil.record.reader import Recording


def export(
    recording: RecordingArgument,
    csv: Annotated[Path | None, Option(metavar="FILE", help="CSV: one row per moving agent per step.")] = None,
    measured: Annotated[bool, Option("--measured", help="In --csv, devices' own poses in place of estimates.")] = False,
    events: Annotated[Path | None, Option(metavar="FILE", help="CSV: door cycles, requests, lifts, the log.")] = None,
    foxglove: Annotated[Path | None, Option(metavar="FILE", help="MCAP with Foxglove's standard schemas.")] = None,
    images: Annotated[Path | None, Option(metavar="FOLDER", help="PNG files from cameras, with intrinsics.")] = None,
    rosbag: Annotated[Path | None, Option(metavar="FOLDER", help="A ROS 2 bag: TF, odometry, sensors, map.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Export a recording as CSV tables, as a file for Foxglove, as images, or as a ROS 2 bag."""
    from hil.record.export.foxglove import write_foxglove
    from hil.record.export.image_folder import check_image_folder, write_image_folder
    from hil.record.export.tables import write_events, write_trajectories

    if measured and csv is None:
        raise InputError("--measured goes with --csv FILE.")
    formats = (
        (csv, POSES, functools.partial(write_trajectories, measured=measured), "rows"),
        (events, EVENTS, write_events, "events"),
        (foxglove, FOXGLOVE, write_foxglove, "messages"),
    )
    wanted = [(path, kind, write, unit) for path, kind, write, unit in formats if path is not None]
    folders = {option: path for option, path in (("--images", images), ("--rosbag", rosbag)) if path is not None}
    _check_places({kind.option: path for path, kind, *_ in wanted}, folders)
    for path, kind, *_ in wanted:
        check_output(path, kind)
    if rosbag is not None:
        require_extra("ros2", "rosbags", "--rosbag")
        check_output_folder(rosbag, ROSBAG)
    source = open_recording(recording)
    if images is not None:
        check_image_folder(images, source)
    outputs = {}
    notes: list[str] = []
    for path, kind, write, unit in wanted:
        with output_file(path, kind) as file:
            count = write(source, file)
        outputs[kind.option.removeprefix("--")] = _reported(path, count, unit)
    if images is not None:
        outputs["images"] = _reported(images, write_image_folder(source, images), "images")
    if rosbag is not None:
        count, notes = _write_bag(source, rosbag)
        outputs["rosbag"] = _reported(rosbag, count, "messages")
    for note in notes:
        print(printable(f"note: {note}"), file=sys.stderr)
    if as_json:
        print(json.dumps({"outputs": outputs, "notes": notes, "damage": source.damage}))


def _check_places(files: dict[str, Path], folders: dict[str, Path]) -> None:
    """Both are by option."""
    if not files and not folders:
        options = "--csv FILE, --events FILE, --foxglove FILE, --images FOLDER or --rosbag FOLDER"
        raise InputError(f"say what to write: {options}.")
    if len({path.resolve() for path in files.values()}) < len(files):
        raise InputError("give each export a file of its own.")
    for option, folder in folders.items():
        others = (path for other, path in (files | folders).items() if other != option)
        if any(path.resolve().is_relative_to(folder.resolve()) for path in others):
            raise InputError(f"give {option} a folder of its own, with no other export in it.")


def _write_bag(recording: "Recording", folder: Path) -> "WrittenBag":
    from hil.record.export.rosbag import write_rosbag
    from hil.ros.bag_writer import METADATA_FILE, STORAGE_FILE

    with output_folder(folder, ROSBAG) as files:
        return write_rosbag(recording, files[STORAGE_FILE], files[METADATA_FILE])


def _reported(path: Path, count: int, unit: str) -> dict[str, Any]:
    """Says what was written, and returns the same for --json."""
    print(printable(f"{path}: {counted(count, unit.removesuffix('s'))}"), file=sys.stderr)
    return {"path": str(path), unit: count}
