"""Files that ship with the package."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """A top-level folder of the project, such as `scenarios`. In a wheel it lies inside the package."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
