"""What a space holds of the folders that were imported into it.

A document's key is its folder's label, a slash and its path in the folder. The label is the
folder's name, or `name@hash` if another folder has that. `meta` holds the name and the full path.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from memd.client.memory import Memory
from memd.store.ids import digest
from memd.store.times import micros

_IMPORTED_ID = re.compile(r"[0-9a-f]{16}-")


class Version(NamedTuple):
    id: str
    at: int
    digest: int
    """Of its text as it is stored, which a forget may have cut."""
    wording: int


@dataclass
class Folder:
    """What earlier imports of a folder left."""

    label: str = ""
    meta: dict[str, str] = field(default_factory=dict)
    """For the versions that are stored now."""
    versions: dict[str, list[Version]] = field(default_factory=lambda: defaultdict(list))
    """By path in the folder, newest first."""
    paths: set[str] = field(default_factory=set)
    """Where it has been. memd 0.1.0 did not say."""
    amended: set[str] = field(default_factory=set)
    """The paths of the documents that have a correction to one of their parts."""
    emptied: set[str] = field(default_factory=set)
    """The paths of the documents whose files have been found to hold no text now."""

    @property
    def names(self) -> set[str]:
        """The paths that it has anything of. A pruned document may have left corrections."""
        return self.versions.keys() | self.amended

    def key(self, name: str) -> str:
        return f"{self.label}/{name}"

    def imported(self, name: str) -> list[Version]:
        """The correction of a document that is a single note is a version too, but not of these."""
        return [each for each in self.versions.get(name, ()) if is_imported_id(each.id)]


def is_imported_id(id: str) -> bool:
    return bool(_IMPORTED_ID.match(id))


def content_id(key: str, text: str) -> str:
    """What the id of each version with this text begins with."""
    return f"{digest(ascii(key), text):016x}"


def wording_of(text: str) -> int:
    """A digest without the blanks, of which the same cut may leave more in another file."""
    return digest("".join(text.split()))


def name_in(label: str) -> str:
    return re.sub(r"@[0-9a-f]{8}$", "", label)


async def folders_named(memory: Memory, space: str, names: list[str]) -> dict[str, Folder]:
    """By label."""
    folders: dict[str, Folder] = {}
    async for turn in memory.list_all(space=space, of="turns", filter={"meta": {"folder": names}}):
        label, _, name = (turn.key or turn.source or "").partition("/")
        if not (name and label.startswith(str(turn.meta["folder"]))):
            continue
        folder = folders.setdefault(label, Folder(label))
        if turn.key:
            version = Version(turn.id, micros(turn.at), digest(turn.text), wording_of(turn.text))
            folder.versions[name].append(version)
        else:
            folder.amended.add(name)
        if isinstance(path := turn.meta.get("folder_path"), str):
            folder.paths.add(path)
    return folders
