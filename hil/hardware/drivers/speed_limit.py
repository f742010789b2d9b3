"""Fits the speeds of two wheels into the range of a device's protocol."""


def fit_speeds(left: float, right: float, largest: int) -> tuple[int, int]:
    """Whole numbers of at most `largest` in size. Both are scaled by the same factor, which keeps the path's curve."""
    scale = largest / max(abs(left), abs(right), largest)
    return round(left * scale), round(right * scale)
