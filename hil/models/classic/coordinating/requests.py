"""Request and reply. A request is repeated until its reply comes, and is still handled only once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hil.models.classic.coordinating.link import Link


class Reply(NamedTuple):
    sender: str
    request: Any
    body: Any


@dataclass
class Asker:
    pending: dict[int, tuple[str, Any]] = field(default_factory=dict)
    """The receiver and the body of each unanswered request, by its number."""
    asked: int = 0
    sent: int = 0

    def ask(self, to: str, request: object) -> None:
        self.pending[self.asked] = (to, request)
        self.asked += 1

    def step(self, link: Link) -> list[Reply]:
        """Returns the new replies."""
        replies = [
            Reply(sender, self.pending.pop(reply["number"])[1], reply["body"])
            for sender, reply in link.within("reply").heard
            if reply["number"] in self.pending
        ]
        for number, (to, request) in self.pending.items():
            if link.is_time_to_repeat or number >= self.sent:
                link.within("request").send({"number": number, "oldest": min(self.pending), "body": request}, to)
        self.sent = self.asked
        return replies


@dataclass
class Answerer:
    answers: dict[str, dict[int, Any]] = field(default_factory=dict)
    """The answers that may be requested again, by asker and number."""
    oldest: dict[str, int] = field(default_factory=dict)
    """By asker, the number below which that asker needs no more answers."""

    def step(self, link: Link, answer: Callable[[str, Any], object]) -> None:
        """`answer` is called with the sender and the request."""
        for sender, request in link.within("request").heard:
            oldest = max(self.oldest.get(sender, 0), request["oldest"])
            kept = {number: body for number, body in self.answers.get(sender, {}).items() if number >= oldest}
            self.oldest[sender] = oldest
            self.answers[sender] = kept
            number = request["number"]
            if number >= oldest:
                if number not in kept:
                    kept[number] = answer(sender, request["body"])
                link.within("reply").send({"number": number, "body": kept[number]}, sender)
