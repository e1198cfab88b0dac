"""Telling which of a space's folders a directory is, and not another of its name.

A path is proof: `imported_from`. `moved_to` is a guess, so it is only for the directory that the
user named, and `refuse_if_doubtful` lets it stand only where it cannot erase another folder's
documents. `moved_whole_to` and `untouched_in` need every document to be there, so a `--prune` finds
none of them gone.
"""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from memd.client.memory import Memory
from memd.errors import Invalid
from memd.importers.fingerprints import append, exchange, hashed, read_list
from memd.importers.folders import Folder, content_id, folders_named, name_in
from memd.store.ids import digest
from memd.wire.messages import MAX_K


@dataclass
class Directory:
    path: Path
    files: Mapping[str, Path]
    """Those that are being imported, by their paths in it."""

    @cached_property
    def full_path(self) -> str:
        return _sendable(self.path.resolve())

    @cached_property
    def name(self) -> str:
        return _sendable(self.path.name)

    @cached_property
    def path_print(self) -> str:
        return f"folder {self.full_path}"

    @cached_property
    def file_prints(self) -> list[str]:
        """Of its first files. They last when it is renamed or moved, but a copy has others."""
        found = []
        for name, path in islice(self.files.items(), MAX_K):
            with suppress(OSError):
                status = path.stat()
                found.append(f"file {status.st_dev} {status.st_ino} {status.st_mtime_ns} {name}")
        return found


@dataclass
class Locator:
    memory: Memory
    space: str
    read: Callable[[Path], str]
    known: dict[str, Folder] = field(default_factory=dict)
    """The folders that have documents, by label."""
    _seen: dict[str, str] = field(default_factory=dict)
    """Labels by fingerprint."""
    _names: set[str] = field(default_factory=set)

    async def load(self, directories: Sequence[Directory], labels: Iterable[str] = ()) -> None:
        """Fetch the folders that these directories may be, and those with these labels."""
        prints = [each for d in directories for each in (d.path_print, *d.file_prints)]
        self._seen |= await exchange(self.memory, self.space, dict.fromkeys(prints))
        wanted = {*labels, *(d.name for d in directories), *(self._seen.get(p, "") for p in prints)}
        names = sorted({*wanted, *map(name_in, wanted)} - self._names - {""})
        self._names.update(names)
        for start in range(0, len(names), MAX_K):
            self.known |= await folders_named(self.memory, self.space, names[start : start + MAX_K])

    async def imported_from(self, path: str, likely: str = "") -> str | None:
        """The label of a folder that was imported from this path, and has not moved away since."""
        stored_here = [folder.label for folder in self.known.values() if path in folder.paths]
        for label in filter(None, [*stored_here, self._seen.get(f"folder {path}"), likely]):
            homes = await self._homes(label)
            if homes[-1:] == [hashed(path)] or (label in stored_here and hashed(path) not in homes):
                return label
        return None

    def moved_to(self, directory: Directory) -> str | None:
        """The label of a folder that is no longer where it was, and seems to be here."""
        names = self._names_of(directory)
        named = (
            folder
            for folder in self.known.values()
            if {folder.label, name_in(folder.label)} & names or self._is_all_in(folder, directory)
        )
        left = (folder for folder in named if _has_left(folder, directory))
        return next((f.label for f in left if self._resembles(f, directory)), None)

    async def refuse_if_doubtful(self, label: str, directory: Directory) -> None:
        """Two projects made from one template share files too."""
        folder = self.folder(label)
        present, unchanged, untouched = self._compare(folder, directory)
        stored = len(folder.versions)
        if (
            label in map(self._seen.get, directory.file_prints)
            or (present == stored and 2 * unchanged > stored)
            or (untouched and await self.has_no_path(label))
        ):
            return
        raise Invalid(
            f"{directory.full_path} may or may not be the folder whose keys begin {label}/: "
            f"it has {unchanged:,} of that one's {stored:,} documents unchanged. If it is, import "
            f"it with --as {shlex.quote(label)}. If not, give it a new name with --as"
        )

    def moved_whole_to(self, directory: Directory) -> str | None:
        """The label of a folder whose very files have moved here, with none missing."""
        folder = self.folder(self._by_prints(directory))
        is_whole = all(map(os.path.exists, (directory.path / name for name in folder.versions)))
        return folder.label if is_whole and _has_left(folder, directory) else None

    async def untouched_in(self, directory: Directory) -> str | None:
        """The label of a folder with no path, if each file is here with its text and its time."""
        folder = self.folder(directory.name)
        if not (folder.versions and await self.has_no_path(folder.label)):
            return None
        _, _, untouched = self._compare(folder, directory)
        return folder.label if untouched == len(folder.versions) else None

    async def has_no_path(self, label: str) -> bool:
        """Whether only memd 0.1.0 has imported it, which did not say from where."""
        return not (self.folder(label).paths or await self._homes(label))

    async def new_label(self, directory: Directory) -> str:
        """A folder with no documents left still has its label, which keeps forgotten ones out."""
        name = directory.name
        if name in self.known or (await self._homes(name) and self._by_prints(directory) != name):
            return f"{name}@{digest(directory.full_path):016x}"[:-8]
        return name

    def folder(self, label: str) -> Folder:
        return self.known.get(label) or Folder(label)

    async def settle(self, label: str, directory: Directory, *, is_copy: bool) -> Folder:
        """Note that the directory is this folder. A copy does not become the folder's home."""
        path, folder = directory.full_path, self.folder(label)
        folder.meta = {"folder": name_in(label), "folder_path": path}
        prints = [directory.path_print, *directory.file_prints]
        await exchange(self.memory, self.space, dict.fromkeys(prints, label))
        if not is_copy and (homes := await self._homes(label))[-1:] != [hashed(path)]:
            await append(self.memory, self.space, "home", label, len(homes), [hashed(path)])
        return folder

    def _resembles(self, folder: Folder, directory: Directory) -> bool:
        """A shared README or licence is not enough."""
        present, unchanged, untouched = self._compare(folder, directory)
        stored, files = len(folder.versions), len(directory.files)
        return 2 * unchanged > stored or (untouched > 0 and 2 * present > min(stored, files))

    def _is_all_in(self, folder: Folder, directory: Directory) -> bool:
        """Whether files of it have moved here, and each of its documents is here unchanged."""
        has_moved = folder.label in map(self._seen.get, directory.file_prints)
        return has_moved and self._compare(folder, directory)[1] == len(folder.versions)

    def _compare(self, folder: Folder, directory: Directory) -> tuple[int, int, int]:
        """How many of its documents are here, how many with their text, and with their time too."""
        present = unchanged = untouched = 0
        for name, versions in folder.versions.items():
            current, *_ = folder.imported(name) or versions
            with suppress(OSError, UnicodeError, Invalid, ImportError):
                file = directory.path / name
                changed, text = file.stat().st_mtime_ns // 1000, self.read(file)
                present += bool(text)
                if current.id.startswith(content_id(folder.key(name), text)):
                    unchanged += 1
                    untouched += changed == current.at
        return present, unchanged, untouched

    def _names_of(self, directory: Directory) -> set[str]:
        labels = self._seen.get(directory.path_print, ""), self._by_prints(directory)
        return {directory.name, *map(name_in, labels)}

    def _by_prints(self, directory: Directory) -> str:
        prints = directory.file_prints
        votes = Counter(self._seen[each] for each in prints if each in self._seen)
        return next((label for label in votes if 2 * votes[label] > len(prints)), "")

    async def _homes(self, label: str) -> list[str]:
        """Hashes of the paths that a folder has had, oldest first."""
        return await read_list(self.memory, self.space, "home", label)


def _sendable(path: Path | str) -> str:
    """Bytes of a path that are not UTF-8 cannot be sent as they are."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _has_left(folder: Folder, directory: Directory) -> bool:
    """Whether nothing is at any other path that the folder has had."""
    return not any(map(os.path.exists, folder.paths - {directory.full_path}))
