"""Sharing an import's files among folders that lie one inside another.

The directories above and below the imported one may have been imported too. A file stays with the
folder that has its versions, so it keeps its key whichever of them is named. A new file goes to the
main folder: the one that is named, or else the nearest above it that has documents from there.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from memd.importers.fingerprints import append, read_list
from memd.importers.folders import Folder, name_in
from memd.importers.locating import Directory, Locator


class Share(NamedTuple):
    folder: Folder
    files: Mapping[str, Path]
    """Those that it stores, by their paths in it."""
    part: str
    """What the paths begin with of those of its documents that the import covers."""


class _Place(NamedTuple):
    directory: Directory
    part: str = ""
    """For a directory above the imported one: the path from it down to that one."""
    inside: str = ""
    """For one below: the path from the imported one down to it."""

    def path_of(self, name: str) -> str:
        """A file's path in the imported directory, given its path in this one."""
        return self.inside + name.removeprefix(self.part)


async def share_out(
    locator: Locator, root: Path, files: Mapping[str, Path], given_name: str | None
) -> list[Share]:
    """The main folder's share comes first."""
    own, below = _Place(Directory(root, files)), _below(root, files)
    above = [] if given_name else _above(root, files)
    await locator.load([each.directory for each in (own, *above, *below)], [given_name or ""])

    found = {given_name: own} if given_name else await _main_and_above(locator, own, above)
    main = next(iter(found))
    # The list is kept so that a subfolder is found after it was deleted, or its parent has moved.
    listed = await read_list(locator.memory, locator.space, "subfolder", main)
    labels = {path: label for label, _, path in (entry.partition("/") for entry in listed)}
    part, is_copy = found[main].part, bool(given_name)
    emptied = _emptied(root, part, labels, below)
    await locator.load([each.directory for each in emptied], labels.values())
    # The emptied come last: a subfolder that was renamed has left an empty place behind.
    for places in below, emptied:
        await _find_by_path(locator, places, found)
        await _find_with_parent(locator, places, labels, found, is_copy=is_copy)
        await _find_moved(locator, [each for each in places if each.directory.files], found)

    entries = (f"{label}/{part}{place.inside}" for label, place in found.items() if place.inside)
    new = [entry for entry in entries if entry not in listed]
    await append(locator.memory, locator.space, "subfolder", main, len(listed), new)
    folders = {
        label: await locator.settle(label, place.directory, is_copy=is_copy)
        for label, place in found.items()
    }
    return _shares([(folders[label], place) for label, place in found.items()])


def _shares(found: list[tuple[Folder, _Place]]) -> list[Share]:
    """A file that two folders have is updated in both, or one would go on giving its old text."""
    held = {
        place.path_of(name)
        for folder, place in found
        for name in place.directory.files
        if name in folder.versions
    }
    shares: list[Share] = []
    for folder, place in found:
        files = {
            name: file
            for name, file in place.directory.files.items()
            if name in folder.versions or not (shares or place.path_of(name) in held)
        }
        shares.append(Share(folder, files, place.part))
    return shares


def _above(root: Path, files: Mapping[str, Path]) -> list[_Place]:
    """Nearest first."""
    real, places = root.resolve(), []
    for parent in real.parents:
        part = f"{real.relative_to(parent).as_posix()}/"
        places.append(_Place(Directory(parent, {part + n: f for n, f in files.items()}), part))
    return places


def _below(root: Path, files: Mapping[str, Path]) -> list[_Place]:
    inside: dict[str, dict[str, Path]] = defaultdict(dict)
    for name, file in files.items():
        for end in (index + 1 for index, character in enumerate(name) if character == "/"):
            inside[name[:end]][name[end:]] = file
    return [_Place(Directory(root / path, each), inside=path) for path, each in inside.items()]


def _emptied(root: Path, part: str, paths: Iterable[str], below: list[_Place]) -> list[_Place]:
    """Those of the main folder's listed subfolders that the import covers, but has no file from."""
    inside = {path.removeprefix(part) for path in paths if path.startswith(part)}
    inside -= {"", *(place.inside for place in below)}
    return [_Place(Directory(root / path, {}), inside=path) for path in sorted(inside)]


async def _main_and_above(locator: Locator, own: _Place, above: list[_Place]) -> dict[str, _Place]:
    """By label, the main folder first."""
    found: dict[str, _Place] = {}
    await _find_by_path(locator, [own, *above], found)
    label = await locator.imported_from(own.directory.full_path)
    if not (found or label):
        label = await locator.moved_to(own.directory)
    if label and not found:
        found[label] = own
    await _find_moved(locator, [own, *above], found)
    return found or {locator.new_label(own.directory): own}


async def _find_by_path(locator: Locator, places: list[_Place], found: dict[str, _Place]) -> None:
    for place in places:
        _add(locator, await locator.imported_from(place.directory.full_path), place, found)


async def _find_moved(locator: Locator, places: list[_Place], found: dict[str, _Place]) -> None:
    """Also those that were stored with no path."""
    for place in places:
        label = None if place in found.values() else await locator.moved_to(place.directory, found)
        if not label or await locator.may_be_elsewhere(label, place.directory):
            continue
        # A few files taken from a folder must not bring all its others under this one's `--prune`.
        stored = locator.folder(label).versions
        has_most = 2 * len(stored.keys() & place.directory.files.keys()) > len(stored)
        if place.part or has_most or name_in(label) == place.directory.name:
            _add(locator, label, place, found)


async def _find_with_parent(
    locator: Locator,
    below: list[_Place],
    labels: Mapping[str, str],
    found: dict[str, _Place],
    *,
    is_copy: bool,
) -> None:
    """Subfolders that were last imported where the main folder used to be."""
    main, whole = next(iter(found.items()))
    formers = sorted(locator.folder(main).paths - {whole.directory.full_path})
    for place in (each for each in below if each not in found.values()):
        inside = whole.part + place.inside
        for former in (f"{each}/{inside[:-1]}" for each in formers):
            if is_copy or not os.path.exists(former):  # noqa: PTH110, ASYNC240
                label = await locator.imported_from(former, labels.get(inside, ""))
                _add(locator, label, place, found)


def _add(locator: Locator, label: str | None, place: _Place, found: dict[str, _Place]) -> None:
    """Only a folder that has documents from the imported directory counts."""
    if label and any(name.startswith(place.part) for name in locator.folder(label).versions):
        found.setdefault(label, place)
