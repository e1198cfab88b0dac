"""A folder of Markdown or text as a knowledge base. Each file is a key, each change a version."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from memd.client.memory import Memory
from memd.importers.found import NO_TEXT, Bad, Fields, Found, Skipped
from memd.notes import digest, micros, moment
from memd.wire.messages import MAX_K, MAX_TEXT_BYTES

SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")


class Version(NamedTuple):
    id: str
    at: int


def files_in(path: Path) -> tuple[str, dict[str, Path]]:
    """The folder's name, and its files by key. Hidden ones are left out, and so are links out.

    A key begins with that name, so that two folders can each have a README.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would rename a linked folder)
    if path.is_file():
        return path.parent.name, {f"{path.parent.name}/{path.name}": path}
    files = {}
    for directory, folders, names in os.walk(path, onerror=_raise):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        for file in (Path(directory, name) for name in names if name[0] != "."):
            if file.is_file() and file.resolve().is_relative_to(path.resolve()):
                files[file.relative_to(path.parent).as_posix()] = file
    return path.name, dict(sorted(files.items()))


async def current_versions(memory: Memory, space: str, folder: str) -> dict[str, Version]:
    """What earlier imports of a folder left, by key."""
    versions: dict[str, Version] = {}
    wanted, cursor = {"meta": {"folder": folder}}, None
    while True:
        page = await memory.list(space=space, of="turns", filter=wanted, k=MAX_K, cursor=cursor)
        for turn in page.items:
            if turn.key and turn.key.startswith(f"{folder}/"):
                versions.setdefault(turn.key, Version(turn.id, micros(turn.at)))
        if (cursor := page.next) is None:
            return versions


def read_documents(
    folder: str,
    files: Iterable[tuple[str, Path]],
    stored: Mapping[str, Version],
    encoding: str,
    *,
    prune: bool,
) -> Found:
    for key, path in files:
        if path.suffix.lower() not in SUFFIXES:
            yield Skipped("not Markdown or text")
            continue
        try:
            with path.open(encoding=encoding) as stream:
                text = stream.read(MAX_TEXT_BYTES + 1)
            changed = path.stat().st_mtime_ns // 1000
        except UnicodeError:
            yield Bad(key, "not text in this encoding; name its own with --encoding")
        except OSError as error:
            yield Bad(key, error.strerror or "cannot be read")
        else:
            if len(text) > MAX_TEXT_BYTES:
                yield Bad(key, f"larger than a turn may be, {MAX_TEXT_BYTES:,} bytes; split it")
            elif text := text.strip():
                id, at = _version(key, text, changed, stored.get(key))
                fields = {"id": id, "text": text, "at": moment(at), "key": key, "session": key}
                yield Fields(key, fields | {"meta": {"folder": folder}})
            else:
                yield _gone(key, prune) if key in stored else NO_TEXT


def gone(
    path: Path, stored: Mapping[str, Version], files: Mapping[str, Path], *, prune: bool
) -> Found:
    """A folder's documents whose files are no longer there. One file says nothing of the others."""
    for key in sorted(stored.keys() - files.keys()) if path.is_dir() else ():
        yield _gone(key, prune)


def _gone(key: str, prune: bool) -> Fields | Skipped:
    if prune:
        return Fields(key, {"type": "forget", "key": key})
    return Skipped("still remembered, but the file is gone or empty; --prune forgets it")


def _version(key: str, text: str, changed: int, current: Version | None) -> Version:
    """Text that comes back is a new version, and later than the last whatever the file says."""
    content = f"{digest(ascii(key), text):016x}"
    if current and current.id.startswith(content):
        return current
    at = max(changed, current.at + 1) if current else changed
    return Version(f"{content}-{at}", at)


def _raise(error: OSError) -> None:
    raise error  # A folder that cannot be read must not look like one whose files are gone.
