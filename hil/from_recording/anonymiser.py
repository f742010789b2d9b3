"""Takes hosts, user names and paths out of a clip. The names of agents and topics, and what minds say, stay."""

import dataclasses
import getpass
import json
import platform
import re
from pathlib import PurePath
from typing import Any

from hil.core.findings import USER_CODE_KINDS, Finding, Note, Problem
from hil.core.messages import Message
from hil.record.header import Header
from hil.record.reader import Recording
from hil.wire.host_protocol import Timing
from hil.wire.topics import CENTER, Log

_URL = re.compile(r"://([^/\s\"]*)")
# Any path, address or login. A text that seems to have one is left out whole, since no pattern finds where each ends.
_PRIVATE = re.compile(r"(?<!\bm)(?<!\brad)/|[\\@~]|\w\.[a-zA-Z]|\d+\.\d+\.\d+|::")
_OUTSIDE_THE_PROJECT = ("/", "~/", "../")
_FREE_TEXT = (Log.EVENT, Log.COMMAND, Log.OUTPUT)
_LEFT_OUT = "(its text is left out)"


class Anonymiser:
    def __init__(self, recording: Recording) -> None:
        header = recording.header
        self._header = header
        bench = header.bench or {}
        self._hosts = {name: f"host-{number}" for number, name in enumerate(bench.get("hosts", ()), start=1)}
        self._brokers: dict[str, str] = {}
        stated = [each.get("broker") for own in header.devices.values() for each in own]
        urls = _URL.findall(json.dumps([bench, stated]))
        logins = (word for url in urls for word in re.findall(r"[\w-]*[a-zA-Z][\w-]*", url))
        names = {*self._hosts, *logins, getpass.getuser(), platform.node()}
        self._private_words = names - {*header.scenario.names}  # A robot's computer is often named after it.

    def header(self) -> Header:
        data = json.loads(self._header.model_dump_json())
        written = data["written"]
        written["path"] = PurePath(written["path"]).name
        written["text"] = json.dumps(_without_folders(json.loads(written["text"])), ensure_ascii=False)
        written["assignments"] = [each for each in written["assignments"] if not re.search(r"[/\\]", each)]
        data["scenario"] = _without_folders(data["scenario"])
        data["scenario"]["warnings"] = [self._text(each, "a warning") for each in data["scenario"]["warnings"]]
        bench = data["bench"] and {key: data["bench"][key] for key in data["bench"].keys() & {"outside", "timeouts"}}
        if bench and "outside" in bench:  # A mapping names the user's brokers and topics.
            bench["outside"] = list(bench["outside"])
        devices = {agent: [self._device(agent, each) for each in own] for agent, own in data["devices"].items()}
        changes = {"run": "clip", "bench": bench, "bench_path": None, "devices": devices}
        return Header.model_validate_json(json.dumps(data | changes))

    def host(self, name: str) -> str:
        return name if name == CENTER else self._hosts.setdefault(name, f"host-{len(self._hosts) + 1}")

    def record(self, stream: str, record: Message) -> Message | None:
        """A log record, or None if it is left out."""
        if stream in _FREE_TEXT:
            return None
        body = self._timing(Timing.decode(record.json)).encode() if stream == Log.TIMING else record.json
        return dataclasses.replace(record, sender=self.host(record.sender), json=body)

    def finding(self, finding: Finding) -> Finding:
        if isinstance(finding, Note):
            return dataclasses.replace(finding, text=self._text(finding.text, "a note"))
        return self.problem(finding) if isinstance(finding, Problem) else finding

    def problem(self, problem: Problem) -> Problem:
        what = f"a problem of the kind '{problem.kind}' at {problem.t:.2f} s"
        text = f"{what} {_LEFT_OUT}" if problem.kind in USER_CODE_KINDS else self._text(problem.text, what)
        return dataclasses.replace(problem, text=text, host=problem.host and self.host(problem.host))

    def _text(self, text: str, what: str) -> str:
        is_private = _PRIVATE.search(text) or self._private_words.intersection(re.findall(r"[\w-]+", text))
        return f"{what} {_LEFT_OUT}" if is_private else text

    def _timing(self, timing: Timing) -> Timing:
        devices = []
        for device in timing.devices:
            texts = {key: self._text(text, "trouble") for key in ("problem", "fault") if (text := getattr(device, key))}
            devices.append(device.model_copy(update=texts | {"link": "", "last_input": ""}))
        return timing.model_copy(update={"devices": tuple(devices)})

    def _device(self, agent: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Different values stay different, because a rerun with changes checks the wiring again."""
        settings = dict(_without_folders(settings), host=None)
        if "port" in settings:
            settings["port"] = f"port-of-{agent}"
        if broker := settings.get("broker"):
            url = self._brokers.setdefault(broker["url"], f"mqtt://broker-{len(self._brokers) + 1}")
            settings["broker"] = {"url": url}
        return settings


def _without_folders(value: Any) -> Any:
    """A file outside the project keeps only its name. A ROS name begins with a slash too, but has no suffix."""
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each) for each in value]
    is_a_file = isinstance(value, str) and value.startswith(_OUTSIDE_THE_PROJECT) and PurePath(value).suffix
    return PurePath(value).name if is_a_file else value
