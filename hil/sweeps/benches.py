"""The bench of a sweep: the proof that it reaches no real device, and its files for the workers."""

import dataclasses
import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hil.config.bench import Bench, load_bench
from hil.core.errors import InputError
from hil.core.user_code.modules import Modules, fingerprint_modules, pack_modules
from hil.hardware.drivers import reference_of


@dataclass(frozen=True)
class SweptBench:
    path: Path
    fake: bool
    files: dict[str, str]
    """The hash of each file that the bench names or its Python code imports, by its path from the bench's folder."""
    contents: Modules = dataclasses.field(default_factory=dict)
    """The contents of those files, for workers on other machines."""

    def load(self, copy: Path, *folders: str) -> Bench:
        """On a worker. The bench's own folder is used if it is there, because programs may need other files in it."""
        is_here = all(_hash_of(self.path.parent / name) == digest for name, digest in self.files.items())
        if not is_here and not self.contents:
            raise InputError(f"{self.path.name}, or a file that it names, was changed during the sweep.")
        return load_for_sweep(self.path if is_here else copy / self.path.name, self.fake, *folders)


def load_for_sweep(path: str | Path, fake: bool, *folders: str) -> Bench:
    """Refuses a bench that could reach a real device."""
    bench = dataclasses.replace(load_bench(path, *folders), is_swept=True)
    if fake:
        return bench
    if way := bench.way_to_hardware():
        raise InputError(f"these runs must not be able to reach a real device, and in this bench {way}. Use --fake.")
    if bench.has_programs_in_the_loop and not bench.file.programs:
        raise InputError("each of these runs has a private broker, so the bench must start its own `programs`.")
    return bench


def swept_bench(bench: Bench, fake: bool, is_remote: bool) -> tuple[SweptBench, object]:
    """Also returns all that the runs' results depend on, for the hash of the sweep's setup."""
    assert bench.document is not None
    folder = bench.document.folder
    files = [folder / bench.document.path.resolve().name, *_named_files(bench, folder)]
    inside = [file for file in files if file.is_relative_to(folder)]
    drivers = [reference_of(device.driver) for devices in bench.devices.values() for device in devices]
    references = " ".join([*drivers, *(f"{module}:Class" for module in _modules(bench, inside, folder))])
    contents = pack_modules(folder, references) | {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in inside
    }
    hashes = {name: _hash_of(folder / name) for name in contents}
    swept = SweptBench(files[0], fake, hashes, contents if is_remote else {})
    return swept, (fake, hashes, list(map(_hash_of, files)), fingerprint_modules(folder, references))


def _named_files(bench: Bench, folder: Path) -> Iterator[Path]:
    words = [word for program in bench.file.programs.values() for word in program.command]
    words += [part for word in words for part in re.findall(r"[\w./-]+", word)]  # as in `sh -c` or `--map=FILE`
    devices = (each for own in bench.file.devices.values() for each in (own if isinstance(own, list) else [own]))
    values = [value for device in devices for value in device.values() if isinstance(value, str)]  # such as `profile`
    for name in (*words, *values, *bench.firmware_files):
        if os.path.isfile(folder / name):  # noqa: PTH113 (pathlib raises for a word that is too long for a name)
            yield Path(os.path.normpath(folder / name))


def _modules(bench: Bench, files: list[Path], folder: Path) -> Iterator[str]:
    """The top-level Python modules of the programs, whose imports the runs depend on too."""
    yield from (file.relative_to(folder).parts[0].removesuffix(".py") for file in files if file.suffix == ".py")
    for program in bench.file.programs.values():
        yield from (word for flag, word in itertools.pairwise(program.command) if flag == "-m")


def _hash_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""
