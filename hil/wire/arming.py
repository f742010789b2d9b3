"""Proofs that an order to arm comes from the run's owner. Anybody on the broker can read them, and none works twice.

A request proves itself to the center with the owner's key. The center proves its orders to a host with one hash
chain for each agent (Lamport, 1981), whose end is in the host's assignment. So a host needs no secret.
"""

import hashlib
import hmac
import secrets
from collections.abc import Iterable, Iterator, Mapping

from hil.core.errors import InputError

MOST_ARMINGS = 10_000  # of one agent in one run


def sign(key: str, challenge: str, agent: str | None) -> str:
    return hmac.new(key.encode(), f"{challenge}/{agent or ''}".encode(), hashlib.sha256).hexdigest()


class Challenge:
    """A request over the broker must sign this text. After each right answer the text changes."""

    def __init__(self, key: str) -> None:
        self.text = secrets.token_hex(16)
        self._key = key

    def accept(self, proof: str | None, agent: str | None) -> bool:
        if proof is None or not hmac.compare_digest(proof.encode(), sign(self._key, self.text, agent).encode()):
            return False
        self.text = secrets.token_hex(16)
        return True


class Prover:
    """The center's side."""

    def __init__(self, agents: Iterable[str]) -> None:
        self._chains = {agent: _new_chain() for agent in agents}
        self.latest = {agent: chain.pop() for agent, chain in self._chains.items()}
        """For each agent, the last hash that has been revealed. A host that joins now verifies against it."""

    def prove(self, agent: str) -> str:
        if not self._chains[agent]:
            raise InputError(f"'{agent}' has been armed {MOST_ARMINGS:,} times, which is the limit for one run.")
        self.latest[agent] = self._chains[agent].pop()
        return self.latest[agent]


class Verifier:
    """A host's side."""

    def __init__(self, ends: Mapping[str, str]) -> None:
        self._latest = dict(ends)

    def accept(self, proofs: Mapping[str, str]) -> list[str]:
        """The agents whose proofs are valid. A proof is valid even if this host missed some earlier ones."""
        accepted = [agent for agent, end in self._latest.items() if agent in proofs and _leads_to(proofs[agent], end)]
        self._latest |= {agent: proofs[agent] for agent in accepted}
        return accepted


def _hash(link: str) -> str:
    return hashlib.blake2s(link.encode(errors="replace"), digest_size=16).hexdigest()


def _links_after(link: str) -> Iterator[str]:
    for _ in range(MOST_ARMINGS):
        link = _hash(link)
        yield link


def _new_chain() -> list[str]:
    first = secrets.token_hex(16)
    return [first, *_links_after(first)]


def _leads_to(link: str, end: str) -> bool:
    return end in _links_after(link)
