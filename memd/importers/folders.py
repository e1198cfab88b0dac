"""Telling which of a space's documents came from this folder, and not from another of its name.

A document's key is its folder's label, a slash and its path in the folder. The label is the
folder's name, or `name@hash` if another folder has that. `meta` holds the name and the full path.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple, cast

from memd.client.memory import Memory
from memd.errors import Invalid
from memd.importers.fingerprints import exchange, hashed
from memd.store.ids import digest
from memd.store.times import micros
from memd.wire.messages import MAX_K
from memd.wire.replies import StoredTurn


class Version(NamedTuple):
    id: str
    at: int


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

    def key(self, name: str) -> str:
        return f"{self.label}/{name}"


def content_id(key: str, text: str) -> str:
    """What the id of each version with this text begins with."""
    return f"{digest(ascii(key), text):016x}"


async def find_folder(
    memory: Memory,
    space: str,
    root: Path,
    files: Mapping[str, Path],
    read: Callable[[Path], str],
    given_name: str | None,
) -> Folder:
    name = given_name or root.name
    path = _full_path(root)
    at_path, untouched = f"folder {path}", _fingerprints(files)
    seen = await exchange(memory, space, dict.fromkeys([at_path, *untouched]))
    votes = Counter(seen[each] for each in untouched if each in seen)
    moved = next((f for f in votes if 2 * votes[f] > len(untouched)), "")
    former = seen.get(at_path, "")
    names = {name, root.name, _name_in(former), _name_in(moved)} - {""}
    known = await _folders_named(memory, space, names)
    label = given_name or await _label_at(memory, space, path, known, former)
    # Another folder may have taken its label since it was last here.
    housed = {f.label for f in known.values() if any(map(os.path.exists, f.paths - {path}))}
    if label is None and moved and moved not in housed:
        label = moved
    if label is None:
        homeless = (f for f in known.values() if f.label not in housed)
        label = next((f.label for f in homeless if _has_moved(f, root, len(files), read)), None)
    if label is None:
        label = f"{name}@{digest(path):016x}"[:-8] if name in known else name
    folder = known.get(label) or Folder(label)
    folder.meta = {"folder": _name_in(label), "folder_path": path}
    await exchange(memory, space, dict.fromkeys([at_path, *untouched], label))
    if not given_name and (homes := await _homes(memory, space, label))[-1:] != [hashed(path)]:
        await exchange(memory, space, {f"home {len(homes)} of {label}": hashed(path)})
    return folder


async def whole_folder_of(memory: Memory, space: str, root: Path) -> tuple[Path, str]:
    """The folder that `root` was imported with, and what the names of its files begin with there.

    That is `root` itself if it was imported by itself, or not at all.
    """
    real = Path(os.path.realpath(root))  # noqa: ASYNC240 (the import reads files in this thread)
    line = {f"folder {_full_path(each)}": each for each in (real, *real.parents)}
    seen = await exchange(memory, space, dict.fromkeys(line))
    if all(line[key] == real for key in seen):
        return root, ""
    known = await _folders_named(memory, space, set(map(_name_in, seen.values())))
    for key, former in seen.items():
        label = await _label_at(memory, space, _full_path(line[key]), known, former)
        part = "".join(f"{name}/" for name in real.relative_to(line[key]).parts)
        if label in known and any(name.startswith(part) for name in known[label].versions):
            return line[key] if part else root, part
    return root, ""


async def _label_at(
    memory: Memory, space: str, path: str, known: Mapping[str, Folder], former: str
) -> str | None:
    """That of a folder that was imported from this path, and has not moved away since."""
    stored_here = [folder.label for folder in known.values() if path in folder.paths]
    for label in filter(None, [*stored_here, former]):
        homes = await _homes(memory, space, label)
        if homes[-1:] == [hashed(path)] or (label in stored_here and hashed(path) not in homes):
            return label
    return None


async def _homes(memory: Memory, space: str, label: str) -> list[str]:
    """Hashes of the paths that a folder has had, oldest first."""
    homes: list[str] = []
    while found := await exchange(memory, space, {f"home {len(homes)} of {label}": None}):
        homes += found.values()
    return homes


def _name_in(label: str) -> str:
    return re.sub(r"@[0-9a-f]{8}$", "", label)


def _fingerprints(files: Mapping[str, Path]) -> list[str]:
    """Of a folder's first files. They last when it is renamed or moved, but a copy has others."""
    found = []
    for name, path in islice(files.items(), MAX_K):
        with suppress(OSError):
            status = path.stat()
            found.append(f"file {status.st_dev} {status.st_ino} {status.st_mtime_ns} {name}")
    return found


def _full_path(root: Path) -> str:
    """Bytes of a path that are not UTF-8 cannot be sent as they are."""
    return os.fsencode(root.resolve()).decode(errors="backslashreplace")


async def _folders_named(memory: Memory, space: str, names: set[str]) -> dict[str, Folder]:
    folders: dict[str, Folder] = {}
    wanted, cursor = {"meta": {"folder": sorted(names)}}, None
    while True:
        page = await memory.list(space=space, of="turns", filter=wanted, k=MAX_K, cursor=cursor)
        for turn in cast(list[StoredTurn], page.items):
            label, _, name = (turn.key or "").partition("/")
            if name and label.startswith(str(turn.meta["folder"])):
                folder = folders.setdefault(label, Folder(label))
                folder.versions[name].append(Version(turn.id, micros(turn.at)))
                if isinstance(path := turn.meta.get("folder_path"), str):
                    folder.paths.add(path)
        if (cursor := page.next) is None:
            return folders


def _has_moved(folder: Folder, root: Path, files: int, read: Callable[[Path], str]) -> bool:
    """Whether a folder's documents are now at `root`. A shared README or licence is no proof."""
    present = unchanged = untouched = 0
    for name, (current, *_) in folder.versions.items():
        with suppress(OSError, UnicodeError, Invalid, ImportError):
            changed = (root / name).stat().st_mtime_ns // 1000
            present += 1
            if current.id.startswith(content_id(folder.key(name), read(root / name))):
                unchanged += 1
                untouched += changed == current.at
    stored = len(folder.versions)
    return 2 * unchanged > stored or (untouched > 0 and 2 * present > min(stored, files))
