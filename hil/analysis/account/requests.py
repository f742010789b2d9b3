"""How a service's request spent the time that it had."""

import itertools
from collections.abc import Iterator

from hil.analysis.account.facts import joined_with_and
from hil.core.time import to_ns
from hil.record.reader import Recording


def history_of_request(recording: Recording, subject: str, since: float, until: float) -> Iterator[str]:
    """Describes the request that was made at `since`. Yields nothing if several were made at that time."""
    statuses: dict[str | int, list[tuple[float, str]]] = {}
    for message in recording.messages(subject, start=since, end=until):
        match message.body:
            case {"id": str(key) | int(key), "status": "requested"} if message.stamp_ns == to_ns(since):
                statuses.setdefault(key, [(since, "requested")])
            case {"id": str(key) | int(key), "status": str(status)} if key in statuses:
                if status not in ("requested", statuses[key][-1][1]):
                    statuses[key].append((message.t, status))
    if len(statuses) == 1:
        [changes] = statuses.values()
        spans = itertools.pairwise([*changes, (until, "")])
        stays = [f"{status!r} for {end - t:.1f} s" for (t, status), (end, _) in spans]
        yield f"the request was {joined_with_and(stays)}"
