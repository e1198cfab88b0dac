"""Folders of fitted weights, in which each file is named for its embedder."""

from pathlib import Path
from typing import NamedTuple


class Fitted(NamedTuple):
    folder: Path

    def file(self, name: str) -> Path:
        return self.folder / f"{name.replace('/', '--')}.npz"

    def has(self, name: str) -> bool:
        # Not `exists`, which raises if an embedder's name is too long for a file's.
        return self.file(name) in self.folder.iterdir()
