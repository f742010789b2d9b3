"""A YAML file as plain data with line numbers, so that an error can name the line that caused it.

A scalar becomes a number only if Python writes that number in exactly the same way. Any other scalar stays text until
the key's type is known, so that `1e-3` is a number for `radius`, while `007` and `no` stay text for `id`.
"""

import contextlib
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from hil.config.validation_errors import explain
from hil.core.errors import InputError, KeyPath, SettingError, suggest
from hil.core.file_formats import format_named, format_of

Parsed = TypeVar("Parsed", bound=pydantic.BaseModel)

LARGEST_FILE = 2_000_000  # bytes
DEEPEST = 32
MOST_VALUES = 500_000  # after aliases are expanded
_MOST_ERRORS_SHOWN = 10
_WHAT_IS_READ = "Scenarios and benches are YAML. `world.map` takes ROS maps, Open-RMF buildings, IFC and DXF."
_HINTS = {  # by a part of the parser's message
    "'\\t'": " Indent with spaces, not tabs.",
    "mapping values are not allowed": " Check the indentation, and put quotes around a value that has `: ` in it.",
    "expected <block end>": " Check the indentation: the keys of one entry must start in the same column.",
    "could not find expected ':'": " A key needs a colon and a space after it.",
    "expected ',' or": " A comma or a closing bracket is missing.",
}


class Document:
    def __init__(self, path: str | Path, text: str | None = None, assignments: Iterable[str] = ()) -> None:
        """With `text` the file is not read, but relative paths still start from the file's folder."""
        self.path = Path(path)
        self.folder = self.path.resolve().parent
        self._lines: dict[KeyPath, int] = {}
        self._assignments: dict[KeyPath, str] = {}
        self.data = self._parse(self._read() if text is None else text, str(path), ())
        if not isinstance(self.data, dict):
            self._refuse_format(format_named(self.path))
            remark = ", but the file is empty" if self.data is None else ""
            raise InputError(f"{path}:1: expected lines of the form `key: value`{remark}.")
        for assignment in assignments:
            self.set(assignment)

    def set(self, assignment: str) -> None:
        """Apply `PATH=VALUE`. In a list, the path names an item by its id or its index."""
        dotted, equals, value = assignment.partition("=")
        if not equals or not dotted.strip():
            raise InputError(f"--set {assignment}: expected PATH=VALUE, such as agents.rover.max_speed=0.3.")
        keys = _normalized(dotted.strip()).split(".")
        parent = self.data
        path: list[str | int] = []
        while True:
            path.append(_pop_index(parent, keys, assignment) if isinstance(parent, list) else keys.pop(0))
            if not isinstance(parent, list | dict):
                raise InputError(f"--set {assignment}: '{path[-2]}' is a single value, with no '{path[-1]}' in it.")
            if not keys or (isinstance(parent, dict) and path[-1] not in parent):
                self._assignments[tuple(path)] = assignment
            if not keys:
                break
            parent = parent.setdefault(path[-1], {}) if isinstance(parent, dict) else parent[int(path[-1])]
        container: Any = parent
        container[path[-1]] = self._parse(value, f"--set {assignment}", tuple(path))

    def parse(self, model: type[Parsed], data: object, *path: str | int) -> Parsed:
        """Validate the part of the document that lies at `path`."""
        try:
            return model.model_validate(data, context={"folder": self.folder, "open": Document})
        except pydantic.ValidationError as error:
            errors = [each.under(*path) for each in explain(error, model, data)]
            raise InputError("\n".join(self._locate(each) for each in errors[:_MOST_ERRORS_SHOWN])) from None

    @contextlib.contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """An error inside is reported at `path`, or below that if it is a `SettingError` that names a key."""
        try:
            yield
        except InputError as error:
            error = error if isinstance(error, SettingError) else SettingError(str(error))
            raise InputError(self._locate(error.under(*path))) from None

    def error(self, message: str, *path: str | int) -> InputError:
        return InputError(self._locate(SettingError(message, *path)))

    def _read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                content = file.read(LARGEST_FILE + 1)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}.") from None
        self._refuse_format(format_of(content))
        if len(content) > LARGEST_FILE:
            raise InputError(f"{self.path} is over the limit of {LARGEST_FILE:,} bytes.")
        # These quick checks refuse files on which the parser would spend a long time.
        if content.count(b",") > MOST_VALUES:
            raise InputError(f"{self.path} is over the limit of {MOST_VALUES:,} values.")
        if re.search(rb"(?:[\[{]\s*){%d}" % (DEEPEST + 1), content):
            raise InputError(f"{self.path}: values are nested more than {DEEPEST} deep.")
        return content

    def _refuse_format(self, found: str | None) -> None:
        if found:
            raise InputError(f"{self.path} is {found}, not YAML. {_WHAT_IS_READ}")

    def _locate(self, error: SettingError) -> str:
        path = error.path
        ancestors = [path[:length] for length in range(len(path), -1, -1)]
        if assignment := next((self._assignments[key] for key in ancestors if key in self._assignments), None):
            return f"--set {assignment}: {error}"
        line = next((self._lines[key] for key in ancestors if key in self._lines), 1)
        prefix = f"{self._dotted(path)}: " if path else ""
        return f"{self.path}:{line}: {prefix}{error}"

    def _dotted(self, path: KeyPath) -> str:
        """The path in the form that `--set` accepts."""
        words = []
        value = self.data
        for key in path:
            try:
                value = value[key]
            except (KeyError, IndexError, TypeError):
                value = None
            name = value.get("id") if isinstance(key, int) and isinstance(value, dict) else None
            words.append(str(key if name is None else name))
        return ".".join(words)

    def _parse(self, content: bytes | str, source: str, path: KeyPath) -> Any:
        try:
            root = YAML(typ="safe", pure=True).compose(content)
            if _count_values(root, {}) > MOST_VALUES:
                raise InputError(f"{source}: with its aliases expanded, the file has over {MOST_VALUES:,} values.")
            return self._convert(root, source, path)
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1
            began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
            hint = next((hint for words, hint in _HINTS.items() if words in str(error.problem)), "")
            lines = (content if isinstance(content, str) else content.decode(errors="replace")).split("\n")[:line]
            if odd := [number for number, text in enumerate(lines, 1) if re.search(r"(^ *|[:-])[\xa0\u3000]", text)]:
                hint += f" Line {odd[0]} has a no-break or full-width space. Type an ordinary one."
            raise InputError(f"{source}:{line}: this is not valid YAML: {error.problem}{began}.{hint}") from None
        except ReaderError as error:
            before = content[: error.position]
            line = 1 + (before.count("\n") if isinstance(before, str) else before.count(b"\n"))
            raise InputError(f"{source}:{line}: this is not text in UTF-8. Save it as UTF-8.") from None
        except RecursionError:
            raise InputError(f"{source}: values are nested more than {DEEPEST} deep.") from None

    def _convert(self, node: Any, source: str, path: KeyPath) -> Any:
        if node is None:
            return None
        line = self._lines.setdefault(path, node.start_mark.line + 1)
        if len(path) > DEEPEST:
            raise InputError(f"{source}:{line}: values are nested more than {DEEPEST} deep.")
        if isinstance(node, SequenceNode):
            return [self._convert(item, source, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._convert_mapping(node, source, path)
        return node.value if node.style else _plain_scalar(node.value)

    def _convert_mapping(self, node: Any, source: str, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            line = key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise InputError(f"{source}:{line}: a key must be a plain word.")
            key = _normalized(key)
            if key in mapping:
                raise InputError(f"{source}:{line}: '{key}' is given twice, first on line {self._lines[(*path, key)]}.")
            self._lines[(*path, key)] = line
            mapping[key] = self._convert(value_node, source, (*path, key))
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise InputError(f"{source}:{self._lines[(*path, '<<')]}: `<<` takes a mapping, or a list of them.")
            mapping |= {key: value for key, value in defaults.items() if key not in mapping}
        return mapping


def to_yaml(data: object) -> str:
    """The text that a `Document` reads as this data."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 120
    yaml.indent(sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> Any:
        """Text such as `true` or `0.50` needs no quotes, because a `Document` keeps it as text anyway."""
        if _plain_scalar(data) != data:
            return super().represent_str(data)
        return self.represent_scalar(self.dumper.resolver.resolve(ScalarNode, data, (True, False)), data)


_Representer.add_representer(str, _Representer.represent_str)


def _count_values(node: Any, known: dict[int, int]) -> int:
    """The number of values in a node, as if its aliases were expanded."""
    if not isinstance(node, MappingNode | SequenceNode):
        return 1
    if id(node) not in known:
        children = (value for _, value in node.value) if isinstance(node, MappingNode) else node.value
        known[id(node)] = 1 + sum(_count_values(child, known) for child in children)
    return known[id(node)]


def _normalized(name: str) -> str:
    """An accent can be typed as part of its letter or after the letter. Both look the same, so they must be equal."""
    return unicodedata.normalize("NFC", name)


def _plain_scalar(text: str) -> Any:
    if text in ("", "~", "null"):
        return None
    if re.fullmatch(r"0|-?[1-9][0-9]{0,30}", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and str(float(text)) == text:
        return float(text)
    return text


def _pop_index(items: list[Any], keys: list[str], assignment: str) -> int:
    """Remove the leading `keys` that name an item, and return the item's index. An id may itself contain dots."""
    ids = {
        _normalized(str(item["id"])): index
        for index, item in enumerate(items)
        if isinstance(item, dict) and "id" in item
    }
    for length in range(len(keys), 0, -1):
        name = ".".join(keys[:length])
        if name in ids:
            del keys[:length]
            return ids[name]
    if keys[0].isdecimal() and int(keys[0]) < len(items):
        return int(keys.pop(0))
    raise InputError(
        f"--set {assignment}: there is no '{keys[0]}'. {suggest(keys[0], ids or map(str, range(len(items))))}"
    )
