"""The stages at which the built-in kinds log decisions, so that a check which names another can be refused.

Each stage has its details. A detail has the words that it can be, or nothing if it is a name or a number.
"""

from hil.core.scenario import PERSON, ROBOT

# What is no agent gets words with a space, which no name has.
A_WALL = "a wall"
ITS_DRIVE = "its drive"
SOMETHING_SENSED = "something sensed"

_LARGEST_LOGGING_ENTRY = 50  # members

Stages = dict[str, dict[str, tuple[str, ...]]]

_TRAVEL: Stages = {
    "goal": {"state": ("set", "reached", "none"), "point": (), "exit": (), "floor": ()},
    "route": {
        "state": ("planned", "none"),
        "because": ("new goal", "blocked", "off its route", "next part", "lift", "tried again"),
        "by": (),
        "from": (),
        "waypoints": (),
    },
    "progress": {"state": ("free", "held up", "giving way"), "by": (), "to": ()},
    "request": {"state": ("made", "ended"), "to": ()},
    "ride": {
        "state": ("choosing", "approaching", "waiting", "boarding", "aboard", "riding", "leaving", "none"),
        "lift": (),
    },
}
_LIMITS = (
    *("top speed", "turn", "goal", "body", "wall", "door"),
    *("lift", "no goal", "no route", "mind", "drive", "stale pose", "silent sensor"),
)

STAGES: dict[str, Stages] = {
    ROBOT: {
        **_TRAVEL,
        "speed": {"limit": _LIMITS, "by": ()},
        "order": {"id": (), "state": ("active", "arrived", "cancelled")},
        "refusal": {"id": (), "reason": ()},
    },
    PERSON: {
        **_TRAVEL,
        "attention": {"noticed": ()},
        "arrived": {"stop": ()},
        "gave up": {"stop": ()},
        "triggered": {"trigger": ()},
        **{attitude: {} for attitude in ("startled", "curious", "obstructive")},
    },
    "door": {
        "opening": {"state": ("wanted", "not wanted"), "because": ("presence", "request", "obstruction"), "by": ()},
        "leaves": {"state": ("jammed", "free")},
    },
    "lift": {
        "call": {"state": ("made", "ended", "timed out", "refused"), "by": (), "from": (), "to": (), "because": ()},
        "serving": {"callers": ()},
        "car": {"state": ("stopped", "waiting for its doors", "going"), "floor": ()},
    },
}


def logs_decisions(asked: bool | None, members: int) -> bool:
    """Unless it is asked to, a large crowd does not log. Its log would cost more than its steps."""
    return members <= _LARGEST_LOGGING_ENTRY if asked is None else asked
