"""Sharing an import's files among folders that lie one inside another.

The directories above and below the imported one may have been imported too. A file stays with the
folder that has its versions, so it keeps its key whichever of them is named. A new file goes to the
main folder: the one that is named, or else the nearest above it that has documents from there.
Only the named directory is ever recognised by a guess: a wrong one would let `--prune` erase.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from memd.importers.fingerprints import append, read_list
from memd.importers.folders import Folder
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
    own = _Place(Directory(root, files))
    above = [] if given_name else _above(root, files)
    await locator.load([each.directory for each in (own, *above)], [given_name or ""])

    found = {given_name: own} if given_name else await _main_and_above(locator, own, above)
    main = next(iter(found))
    # The list is kept so that a subfolder is found after it was deleted, or its parent has moved.
    listed = await read_list(locator.memory, locator.space, "subfolder", main)
    labels = {path: label for label, _, path in (entry.partition("/") for entry in listed)}
    part, is_copy = found[main].part, bool(given_name)
    below = _below(root, files, [p.removeprefix(part) for p in labels if p.startswith(part)])
    await locator.load([each.directory for each in below], labels.values())
    formers = _former_paths(locator.folder(main), found[main].directory, is_copy=is_copy)
    for place in below:
        inside, directory = part + place.inside, place.directory
        label = await locator.imported_from(directory.full_path)
        for former in formers:
            path = f"{former}/{inside[:-1]}"
            label = label or await locator.imported_from(path, labels.get(inside, ""))
        _add(locator, label or await locator.untouched_in(directory), place, found)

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
        for name in place.directory.files.keys() & folder.names
    }
    shares: list[Share] = []
    for folder, place in found:
        own = folder.names
        files = {
            name: file
            for name, file in place.directory.files.items()
            if name in own or not (shares or place.path_of(name) in held)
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


def _below(root: Path, files: Mapping[str, Path], listed: Iterable[str]) -> list[_Place]:
    """Each that has files, and each that is listed, though it may be gone."""
    inside: dict[str, dict[str, Path]] = {path: {} for path in listed if path}
    for name, file in files.items():
        for end in (index + 1 for index, character in enumerate(name) if character == "/"):
            inside.setdefault(name[:end], {})[name[end:]] = file
    return [_Place(Directory(root / path, each), inside=path) for path, each in inside.items()]


async def _main_and_above(locator: Locator, own: _Place, above: list[_Place]) -> dict[str, _Place]:
    """By label, the main folder first."""
    found: dict[str, _Place] = {}
    label = await locator.imported_from(own.directory.full_path)
    _add(locator, label, own, found)
    for place in above:
        _add(locator, await locator.imported_from(place.directory.full_path), place, found)
    guess = None if label else locator.moved_to(own.directory)
    # Inside an imported folder, the path outweighs a guess at a folder from elsewhere.
    if guess and (not found or await locator.has_no_path(guess)):
        await locator.refuse_if_doubtful(guess, own.directory)
        _add(locator, guess, own, found)
    for place in (each for each in above if each not in found.values()):
        moved = locator.moved_whole_to(place.directory)
        _add(locator, moved or await locator.untouched_in(place.directory), place, found)
    return found or {label or await locator.new_label(own.directory): own}


def _former_paths(folder: Folder, directory: Directory, *, is_copy: bool) -> list[str]:
    """Those that the folder has moved from, or that this is a copy of. Its subfolders follow it."""
    others = sorted(folder.paths - {directory.full_path})
    return [path for path in others if is_copy or not os.path.exists(path)]  # noqa: PTH110


def _add(locator: Locator, label: str | None, place: _Place, found: dict[str, _Place]) -> None:
    """Only a folder that has documents from the imported directory counts."""
    if label and any(name.startswith(place.part) for name in locator.folder(label).names):
        found.setdefault(label, place)
