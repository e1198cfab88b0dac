"""Data that comes in another package, read without the megabytes that importing it takes."""

from importlib.util import find_spec
from pathlib import Path


def packaged_file(package: str, name: str) -> Path:
    if not (spec := find_spec(package)) or not spec.origin:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    return Path(spec.origin).parent / name
