"""The floor of a driver's body. This is a separate module, so that drivers load without numba."""

from typing import NamedTuple


class FloorStatus(NamedTuple):
    floor: str | None
    """None in a car that does not stand at a floor."""
    is_in_lift: bool = False
