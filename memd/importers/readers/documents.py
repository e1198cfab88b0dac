"""A folder of documents as a knowledge base. Each file is a key, each change a version."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from memd.credentials.masking import mask_text
from memd.errors import Invalid
from memd.importers.folders import Folder, Version, content_id
from memd.importers.found import MOST_CHARACTERS, NO_TEXT, Bad, Caution, Fields, Found, Skipped
from memd.importers.readers import converted, markdown
from memd.importers.readers.encodings import encoding_of
from memd.importers.readers.times import DateOrder, read_time
from memd.store.ids import digest
from memd.store.times import micros, moment
from memd.wire.messages import MAX_NAME_LENGTH, MAX_TEXT_BYTES
from memd.wire.payloads import without_payloads

_MARKDOWN = (".md", ".markdown", ".mdx")
TEXT_SUFFIXES = (*_MARKDOWN, ".txt", ".rst")
SUFFIXES = (*TEXT_SUFFIXES, *converted.SUFFIXES)
NOT_A_DOCUMENT = Skipped("not Markdown, text, HTML, PDF or Word")
NOT_NAMED = Skipped("a table or JSON; to import it, name the file itself")
NEEDS_EXTRA = Skipped("HTML, PDF and Word need memd's extra `documents`")
ALREADY_THERE = Skipped("stored already, less what was forgotten")

_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_DATE_FIELDS = ("date", "created")
_DATE_IN_NAME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])")


def read_text(path: Path, encoding: str) -> str:
    """A file's text as it is stored."""
    suffix = path.suffix.lower()
    if suffix in converted.SUFFIXES:
        text = converted.as_markdown(path, encoding)
    else:
        with path.open(encoding=encoding_of(path, encoding)) as stream:
            text = stream.read(MOST_CHARACTERS + 1)
        if "\0" in text[:4]:
            raise UnicodeError  # UTF-16 with no byte-order mark is valid UTF-8.
    if len(text) > MOST_CHARACTERS or len(text := without_payloads(text)) > MAX_TEXT_BYTES:
        raise Invalid(f"larger than a turn may be, {MAX_TEXT_BYTES:,} bytes; split it")
    if suffix in _MARKDOWN:
        text = markdown.with_links_as_words(text)
    longer = text if suffix == ".rst" else markdown.with_headers_repeated(text)
    return (longer if len(longer.encode()) <= MAX_TEXT_BYTES else text).strip()


def read_documents(
    folder: Folder,
    files: Iterable[tuple[str, Path]],
    encoding: str,
    order: DateOrder | None = None,
    *,
    restore: bool,
) -> Found:
    for name, path in files:
        key, suffix = folder.key(name), path.suffix.lower()
        if suffix not in SUFFIXES:
            yield NOT_NAMED if suffix in _DATA_SUFFIXES else NOT_A_DOCUMENT
            continue
        if suffix in converted.SUFFIXES and not converted.is_installed():
            yield NEEDS_EXTRA
            continue
        try:
            text = read_text(path, encoding)
            changed = path.stat().st_mtime_ns // 1000
        except UnicodeError:
            yield Bad(key, "not text in this encoding; name its own with --encoding")
        except OSError as error:
            yield Bad(key, error.strerror or "cannot be read")
        except Invalid as error:
            yield Bad(key, str(error))
        else:
            if text:
                yield from _document(folder, name, text, changed, order, restore)
            elif folder.imported(name):
                folder.emptied.add(name)
            else:
                yield NO_TEXT


def _document(
    folder: Folder, name: str, text: str, changed: int, order: DateOrder | None, restore: bool
) -> Found:
    key, stem, own = folder.key(name), Path(name).stem, markdown.front_matter(text)
    at = changed
    if in_name := _DATE_IN_NAME.match(stem):
        with suppress(Invalid):  # A part number may look like a date.
            at = micros(read_time(in_name[0], None))
    if written := _text_under(own, *_DATE_FIELDS):
        try:
            at = micros(read_time(written, order))
        except Invalid as error:
            yield Caution(key, f"not dated by its front matter: {error}")
    # A correction may be the key's current version. It stands until the file changes.
    content, last = content_id(key, text), next(iter(folder.imported(name)), None)
    same = last if last and last.id.startswith(content) else None
    if same and not _was_cut(same, text):
        id, at = same.id, same.at
    elif same and not restore:
        # A space that was restored from an export would not know its whole text.
        yield ALREADY_THERE
        return
    else:
        id, at = _next_version(folder, name, content, at)
    meta = folder.meta | {"title": (_text_under(own, "title") or stem)[:MAX_NAME_LENGTH]}
    fields = {"id": id, "text": text, "at": moment(at), "key": key, "session": key, "source": key}
    yield Fields(key, fields | {"meta": meta, "tags": markdown.tags_of(own)})


def _text_under(fields: Mapping[str, Any], *names: str) -> str | None:
    return next((v for v in map(fields.get, names) if v and isinstance(v, str)), None)


def gone(path: Path, folder: Folder, files: Mapping[str, Path], part: str) -> list[str]:
    """The documents under `part` with no file, or an empty one. A file says nothing of others."""
    absent = folder.versions.keys() - files.keys() if path.is_dir() else set()
    names = folder.emptied.union(name for name in absent if name.startswith(part))
    return sorted(filter(folder.imported, names))


def read_gone(folder: Folder, name: str, *, prune: bool) -> Found:
    # A file that comes back, as with another git branch, is stored again.
    key, forget = folder.key(name), {"type": "forget", "keep_out": False}
    versions = folder.versions[name]
    if not prune:
        yield Skipped("still remembered, but the file is gone or empty; --prune forgets it")
    elif versions[0] not in folder.imported(name):
        yield Skipped(f"{key}, which is kept because a correction has replaced all of it")
    elif name not in folder.amended:
        yield Fields(key, forget | {"key": key})
    else:
        # Its key would take its corrections along, and no file could bring those back.
        for version in reversed(versions):
            yield Fields(key, forget | {"turn": version.id})
        yield Skipped(f"the corrections to {key}, which are kept")


def _next_version(folder: Folder, name: str, content: str, changed: int) -> tuple[str, int]:
    """Its id and time. Text that comes back is a new version, and always later than the last.

    The id leaves the time out, so a forgotten file is still known when it has been saved again.
    """
    stored = folder.versions.get(name, ())
    taken = {version.id for version in stored}
    id = next(id for number in count(1) if (id := f"{content}-{number}") not in taken)
    return id, max(changed, stored[0].at + 1) if stored else changed


def _was_cut(version: Version, text: str) -> bool:
    return version.digest != digest(text) and version.digest != digest(mask_text(text))
