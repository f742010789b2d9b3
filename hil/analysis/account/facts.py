"""A fact is one thing that the recording says about one agent."""

from collections.abc import Sequence
from typing import NamedTuple


class Fact(NamedTuple):
    agent: str
    predicate: str
    """Words that can follow the agent's name."""
    is_a_cause: bool = False
    """Whether it is out of the ordinary, and could have led to the failure."""

    def __str__(self) -> str:
        return f"{self.agent} {self.predicate}"


def point(position: complex) -> str:
    return f"[{position.real:.2f}, {position.imag:.2f}]".replace("-0.00", "0.00")


def joined_with_and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
