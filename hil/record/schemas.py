"""The JSON Schema that each JSON channel carries in the file. docs/recordings.md tells what the fields mean."""

import json
from typing import Any

from hil.record.header import CLIP_TOPIC, HEADER_TOPIC, RESULT_TOPIC
from hil.record.keyframe import KEYFRAME_TOPIC
from hil.wire.topics import SERVICE, Log

_TEXT = {"type": "string"}
_NUMBER = {"type": "number"}
_INTEGER = {"type": "integer"}
_FLAG = {"type": "boolean"}
_OBJECT = {"type": "object"}


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _envelope(body: dict[str, Any] | None = None) -> dict[str, Any]:
    """The schema of a message. Without `body`, the message's body may be any JSON, and is not described."""
    fields = {"t": _NUMBER, "from": _TEXT, "seq": _INTEGER, "origin": _list(_INTEGER)} | (
        {"body": body} if body else {}
    )
    return _object(fields, to=_TEXT, latched=_FLAG)


_RAW = {"agent": _TEXT, "driver": _TEXT, "what": _TEXT, "at": _NUMBER, "topic": _TEXT, "retained": _FLAG}
_SCHEMAS = {
    HEADER_TOPIC: _object({"format": _INTEGER, "run": _TEXT, "clock": _TEXT, "scenario": _OBJECT, "versions": _OBJECT}),
    CLIP_TOPIC: _object({"hosts": _list(_OBJECT)}),
    KEYFRAME_TOPIC: _object({"packets": _list(_object({"stream": _TEXT, "base64": _TEXT}))}),
    RESULT_TOPIC: _object({"verdict": _TEXT, "digest": _TEXT, "sim_seconds": _NUMBER, "checks": _list(_OBJECT)}),
    Log.DECISION: _envelope(_object({"agent": _TEXT, "stage": _TEXT, "details": _OBJECT})),
    Log.EVENT: _envelope(_object({"level": _TEXT, "text": _TEXT})),
    Log.EXCUSE: _envelope(_object({"t": _NUMBER, "end": _NUMBER, "agent": _TEXT})),
    Log.GATE: _envelope(_object({"agent": _TEXT, "v": _NUMBER, "w": _NUMBER})),
    Log.NOTE: _envelope(_object({"t": _NUMBER, "text": _TEXT})),
    Log.OUTPUT: _envelope(_object({"program": _TEXT, "lines": _list(_TEXT)})),
    Log.PROBLEM: _envelope(_object({"kind": _TEXT, "t": _NUMBER, "text": _TEXT})),
    Log.RAW: _envelope(_object(_RAW | {"base64": _TEXT}, forwarded=_FLAG)),
    f"{SERVICE}/door": _envelope(_object({"state": _TEXT, "open": _NUMBER})),
}


def schema_of(stream: str) -> tuple[str, bytes]:
    """The name and the text of a stream's schema."""
    name = stream.partition("/")[2].capitalize() if stream in _SCHEMAS else "Message"
    return f"hil.{name}", json.dumps(_SCHEMAS.get(stream) or _envelope()).encode()
