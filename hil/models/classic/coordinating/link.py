"""The link over which the coordinating parts talk: service messages or the radio, divided into groups."""

import copy
from typing import Any, NamedTuple

from hil.core.agent import Me
from hil.core.time import to_ns


class Letter(NamedTuple):
    sender: str
    body: Any


class Link:
    """Make a link in each step. `name` is a subject that the mind hears or, with `radio`, a channel that needs no `to`.

    Messages that must arrive are sent again every `repeat` seconds.
    """

    def __init__(self, me: Me, name: str, *, radio: bool = False, repeat: float = 0.5) -> None:
        self.me = me
        self._name = name
        self._is_radio = radio
        self._groups: list[str] = []
        now_ns = to_ns(me.t)
        repeat_ns = max(to_ns(repeat), 1)
        self.is_time_to_repeat = not me.dt or now_ns // repeat_ns != (now_ns - to_ns(me.dt)) // repeat_ns
        if radio:
            received = (me.read("radio") or {}).get("messages", ())
            self._arrived = [(each["sender"], each["body"]) for each in received if each["channel"] == name]
        elif me.hears(name):
            self._arrived = [(message.sender, message.body) for message in me.inbox if message.subject == name]
        else:
            raise ValueError(f"a link on '{name}' needs that subject among the mind's `hears`")

    def within(self, group: str) -> "Link":
        """A link among the agents that use this group. An agent can be in many groups, and change them at any time."""
        narrower = copy.copy(self)
        narrower._groups = [*self._groups, group]
        return narrower

    @property
    def heard(self) -> list[Letter]:
        letters = []
        for sender, envelope in self._arrived:
            match envelope:
                case {"in": self._groups, "to": None | self.me.id, "body": body}:
                    letters.append(Letter(sender, body))
        return letters

    def send(self, body: object, to: str | None = None) -> None:
        """Send once, to one agent or to all."""
        envelope = {"in": self._groups, "to": to, "body": body}
        if self._is_radio:
            self.me.transmit(self._name, envelope)
        else:
            self.me.send(self._name, envelope, to=to)
