"""What the two sweeps of a comparison are, and whether they are of one scenario."""

from dataclasses import dataclass
from typing import Self

from hil.core.wording import counted, listed
from hil.sweeps.statistics.table import Table


@dataclass(frozen=True)
class SweepLabel:
    name: str
    """Short enough for the heading of a column."""
    description: str

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        scenario = table.text_of("scenario")
        parts = [counted(len(table.rows), "run") + (f" of '{scenario}'" if scenario else "")]
        if changes := table.text_of("options"):
            parts.append(f"with {changes}")
        if table.parameters:
            parts.append(f"varying {listed(table.parameters)}")
        return cls(name, ", ".join(parts))


def mismatches(before: Table, after: Table, before_name: str, after_name: str) -> list[str]:
    """Sentences for the reader, if the sweeps are of different scenarios or may be. Two variants can be compared."""
    old = before.text_of("scenario")
    new = after.text_of("scenario")
    found = []
    if old and new and old != new:
        found.append(f"{before_name} is of another scenario: '{old}', where {after_name} is of '{new}'")
    elif not old and before.text_of("setup") != after.text_of("setup"):
        found.append(f"{before_name} does not name its scenario, so make sure that it is the one you mean")
    if before.valid and after.valid:  # Invalid runs may have no columns for their checks.
        for name, table, other in ((before_name, before, after), (after_name, after, before)):
            if own := [check for check in table.checks if check not in other.checks]:
                found.append(f"only {name} has the {'check' if len(own) == 1 else 'checks'} {listed(own)}")
    return found
