"""What a watcher may ask of a run.

A broker's ACL sees topics, not payloads. So these requests have a topic of their own, which more accounts can write.
"""

from hil.center.requests import QUESTIONS, Request
from hil.wire.codec import Garbage


def is_open_to_watchers(request: Request) -> bool:
    """Stopping one agent is not, as the run goes on without that agent and may pass for its absence."""
    stops_the_run = request.command == "stop" and request.agent is None
    return stops_the_run or request.command in (*QUESTIONS, "disarm")


def check_watcher_request(payload: bytes) -> bytes:
    if not is_open_to_watchers(Request.decode(payload)):
        raise Garbage("a command that a watcher may not give")
    return payload
