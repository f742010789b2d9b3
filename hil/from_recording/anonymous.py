"""Takes hosts, user names and paths out of a clip. The names of agents and topics, and what minds say, stay."""

import dataclasses
import getpass
import json
import re
from pathlib import Path, PurePath
from typing import Any

from hil.core.findings import Excuse, Finding, Problem
from hil.core.messages import Message
from hil.record.header import Header
from hil.record.reader import Recording
from hil.wire.host_protocol import Timing
from hil.wire.topics import CENTER, Log

_URL = re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"]*[^\s'\".,;:)]")
_ADDRESS = re.compile(r"\b\d{1,3}(\.\d{1,3}){3}\b")
_FOLDERS = re.compile(r"(?<![\w./])(~|\.\.)?(/[^/\s'\"]+)+/")
_OUTSIDE_THE_PROJECT = ("/", "~/", "../")
_LEFT_OUT = (Log.EVENT, Log.COMMAND, Log.OUTPUT)  # These are free text.


class Anonymiser:
    def __init__(self, recording: Recording) -> None:
        header = recording.header
        self._header = header
        bench = header.bench or {}
        self._hosts = {name: f"host-{number}" for number, name in enumerate(bench.get("hosts", ()), start=1)}
        self._brokers: dict[str, str] = {}
        stated = [each.get("broker") for own in header.devices.values() for each in own]
        urls = _URL.findall(json.dumps([bench, stated]))
        self._words = self._hosts | {word: "host" for url in urls for word in _host_and_user(url)}
        self._words |= {getpass.getuser(): "user"}
        files = filter(None, (header.written.path, header.bench_path))
        folders = [Path.home(), Path.cwd(), *((recording.path.parent / file).resolve().parent for file in files)]
        self._folders = sorted({f"{folder}/" for folder in folders if folder.name}, key=len, reverse=True)
        for agent in header.scenario.entries:
            self._words.pop(agent.id, None)  # A robot's computer is often named after it.

    def header(self) -> Header:
        data = json.loads(self._header.model_dump_json())
        written = data["written"]
        written["path"] = PurePath(written["path"]).name
        written["text"] = json.dumps(_without_folders(json.loads(written["text"])), ensure_ascii=False)
        written["assignments"] = [self.text(each) for each in written["assignments"]]
        data["scenario"] = _without_folders(data["scenario"])
        data["scenario"]["warnings"] = [self.text(each) for each in data["scenario"]["warnings"]]
        bench = data["bench"] and {key: data["bench"][key] for key in data["bench"].keys() & {"outside", "timeouts"}}
        devices = {agent: [self._device(agent, each) for each in own] for agent, own in data["devices"].items()}
        changes = {"run": "clip", "bench": bench, "bench_path": None, "devices": devices}
        return Header.model_validate_json(json.dumps(data | changes))

    def host(self, name: str) -> str:
        return name if name == CENTER else self._hosts.setdefault(name, f"host-{len(self._hosts) + 1}")

    def record(self, stream: str, record: Message) -> Message | None:
        """A log record, or None if it is left out."""
        if stream in _LEFT_OUT:
            return None
        body = self._timing(Timing.decode(record.json)).encode() if stream == Log.TIMING else record.json
        return dataclasses.replace(record, sender=self.host(record.sender), json=body)

    def finding(self, finding: Finding) -> Finding:
        if isinstance(finding, Problem) and finding.host is not None:
            finding = dataclasses.replace(finding, host=self.host(finding.host))
        return finding if isinstance(finding, Excuse) else dataclasses.replace(finding, text=self.text(finding.text))

    def text(self, text: str) -> str:
        for folder in self._folders:  # These may have spaces in them, which the pattern would stop at.
            text = text.replace(folder, "")
        text = _FOLDERS.sub("", _ADDRESS.sub("host", _URL.sub("its broker", text)))
        return re.sub(r"[\w.-]*\w", lambda word: self._words.get(word[0], word[0]), text)

    def _timing(self, timing: Timing) -> Timing:
        devices = []
        for device in timing.devices:
            texts = {key: self.text(text) for key in ("problem", "fault") if (text := getattr(device, key))}
            devices.append(device.model_copy(update=texts | {"link": "", "last_input": ""}))
        return timing.model_copy(update={"devices": tuple(devices)})

    def _device(self, agent: str, settings: dict[str, Any]) -> dict[str, Any]:
        """What was distinct stays so, because a rerun with changes checks the wiring again."""
        settings = dict(_without_folders(settings), host=None)
        if "port" in settings:
            settings["port"] = f"port-of-{agent}"
        if broker := settings.get("broker"):
            url = self._brokers.setdefault(broker["url"], f"mqtt://broker-{len(self._brokers) + 1}")
            settings["broker"] = {"url": url}
        return settings


def _host_and_user(url: str) -> list[str]:
    return re.findall(r"[^@:]*[a-zA-Z][^@:]*", url.split("/")[2])


def _without_folders(value: Any) -> Any:
    """A file outside the project keeps only its name. A ROS name begins with a slash too, but has no suffix."""
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each) for each in value]
    is_a_file = isinstance(value, str) and value.startswith(_OUTSIDE_THE_PROJECT) and PurePath(value).suffix
    return PurePath(value).name if is_a_file else value
