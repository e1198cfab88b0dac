"""Choosing the reader for a file, and making events of what it finds."""

import io
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO, cast

import msgspec
from msgspec.structs import replace

from memd import wire
from memd.client.spool import Spool
from memd.credentials.masking import count_masks
from memd.errors import Invalid, TooLarge
from memd.importers import exports
from memd.importers.found import Bad, Fields, Found, Namer, Skipped
from memd.importers.readers import converted, documents, json_text
from memd.importers.readers.coding_agents import TranscriptReader
from memd.importers.readers.encodings import encoding_of
from memd.importers.readers.json_text import is_one_object
from memd.importers.readers.shapes import Shapes
from memd.importers.readers.table import read_table
from memd.importers.readers.times import DateOrder, read_time
from memd.store.ids import note_id_in, parse_note_id
from memd.store.times import micros
from memd.wire.messages import MAX_NAMES

STDIN = Path("-")

_FIRST_LINE = 8 * 1024 * 1024
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save the sheet as CSV"),
    **dict.fromkeys((".gz", ".tgz", ".bz2", ".xz", ".zst", ".tar", ".7z"), "unpack it"),
}


class Options(NamedTuple):
    space: str | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8-sig"
    prune: bool = False
    name: str | None = None
    """What the file or folder is known by, in place of its path."""
    restore_forgotten: bool = False
    spool: Spool | None = None
    """Where this machine's hooks note what they have stored."""
    exclude: Sequence[str] = ()
    """Patterns, as in a `.gitignore`, of a folder's files to leave out."""


class Ready(NamedTuple):
    where: str
    event: wire.Event
    needs_origin: bool = False
    """It is a turn whose id depends on which file it is in."""
    is_in_files_session: bool = False
    masks_in_file: int = 0

    def id_in(self, name: str) -> str:
        """The id that such a turn would have in a file of that name."""
        turn = cast(wire.Turn, self.event)
        turn = replace(turn, session=name) if self.is_in_files_session else turn
        return Namer.renamed(turn.id or "", _content(turn, name))


@dataclass
class Source:
    """A file of events, conversations or rows."""

    path: Path
    options: Options
    size: int | None = None
    """Of what is being read, in bytes, if that can be known."""
    _bytes: IO[bytes] | None = None

    def position(self) -> int:
        return self._bytes.tell() if self._bytes and self.size and not self._bytes.closed else 0

    def read(self) -> Found:
        with closing(Namer()) as namer:
            transcript = TranscriptReader(self.path.stem, self.options.space, self.options.spool)
            shapes = Shapes(self.path.stem, self.options.date_order, namer, transcript)
            try:
                yield from self._read(shapes)
            except UnicodeError:
                yield Bad("", "not text in this encoding; name its own with --encoding")
            except OSError as error:
                yield Bad("", error.strerror or str(error))
            except (Invalid, zipfile.BadZipFile, zlib.error, EOFError) as error:
                yield Bad("", str(error))

    def _read(self, shapes: Shapes) -> Found:
        path, suffix = self.path, self.path.suffix.lower()
        if suffix == ".zip":
            yield from self._read_archive(shapes)
            return
        if suffix in _ADVICE:
            raise Invalid(f"memd does not read {suffix} files; {_ADVICE[suffix]}, and import that")
        size = path.stat().st_size if path != STDIN and path.is_file() else None
        first = _first_line(path, self.options) if size else ""
        if "\0" in first[:4]:
            raise UnicodeError
        encoding = encoding_of(path, self.options.encoding) if size else self.options.encoding
        stream = sys.stdin.buffer if path == STDIN else path.open("rb")
        with self._as_text(stream, size, encoding) as text:
            if suffix in (".csv", ".tsv"):
                yield from read_table(text, path.stem, self.options.date_order)
            elif first and suffix == ".json" and not is_one_object(first):
                yield from shapes.read(json_text.document(text))
            else:
                yield from shapes.read(json_text.lines(text))

    def _read_archive(self, shapes: Shapes) -> Found:
        with zipfile.ZipFile(self.path) as archive:
            is_empty = True
            for name, stream, size in exports.in_archive(archive):
                is_empty = False
                with self._as_text(stream, size, self.options.encoding) as text:
                    yield from shapes.read(json_text.document(text, f"{name}, item"))
            if is_empty:
                raise Invalid("it has no conversations.json, as ChatGPT's and Claude's have")

    def _as_text(self, stream: IO[bytes], size: int | None, encoding: str) -> TextIO:
        """Bytes that are not text are passed on, so that they fail only the line they are in."""
        self._bytes, self.size = stream, size
        return io.TextIOWrapper(stream, encoding, "surrogateescape")


def is_documents(path: Path, options: Options) -> bool:
    suffix = path.suffix.lower() if path.is_file() else ""
    is_text = suffix in documents.TEXT_SUFFIXES and not is_one_object(_first_line(path, options))
    return path.is_dir() or is_text or suffix in converted.SUFFIXES


def as_events(found: Found, origin: str, options: Options) -> Iterator[Ready | Skipped | Bad]:
    """Check each event, and give it a space and an id."""
    with closing(Namer()) as namer:
        for item in found:
            if not isinstance(item, Fields):
                yield item
                continue
            try:
                event = _parse(item.values, options, namer)
            except (Invalid, TooLarge) as error:
                hint = "; if the file is not UTF-8, use --encoding" * ("surrogate" in str(error))
                yield Bad(item.where, f"{error}{hint}")
                continue
            needs_origin = (
                isinstance(event, wire.Turn)
                and not event.id
                and (item.is_in_files_session or not event.at)
            )
            # A forget gets none: a second run stores its turns again, so it must run again too.
            if event.id is None and isinstance(event, wire.Turn | wire.Feedback | wire.Mark):
                event.id = namer.name(_content(event, origin), scope=event.space)
            if isinstance(event, wire.Turn) and parse_note_id(event.id or "") is not None:
                namer.note(event.id or "")
            masks = count_masks(event) if item.masks_in_file is None else item.masks_in_file
            yield Ready(item.where, event, needs_origin, item.is_in_files_session, masks)


def _parse(fields: dict[str, Any], options: Options, namer: Namer) -> wire.Event:
    own = fields.get("space")
    space = next(name for name in (options.space, own, "default") if name is not None)
    if (at := fields.get("at")) is not None:
        fields = fields | {"at": None if at == "" else read_time(at, options.date_order)}
    event = wire.parse_event(fields | {"space": space})
    if isinstance(own, str) and own != space:
        _rename_notes(event, own.encode(errors="replace").decode(), namer)
    return event


def _rename_notes(event: wire.Event, original_space: str, namer: Namer) -> None:
    """A note's id depends on its space."""

    def renamed(id: str) -> str:
        return note_id_in(event.space, id, original_space)

    if isinstance(event, wire.Feedback | wire.Forget | wire.Mark) and event.note:
        event.note = renamed(event.note)
    if isinstance(event, wire.Forget) and event.notes:
        event.notes = list(map(renamed, event.notes))
    if isinstance(event, wire.Turn):
        # A turn's id may look like a note's, and stays as it is. Unless that turn is in this
        # file there is no telling, so both are named as far as there is room.
        likely = [id if namer.has_noted(id) else renamed(id) for id in event.replaces]
        event.replaces = list(dict.fromkeys([*likely, *event.replaces]))[:MAX_NAMES]


def _content(event: wire.Turn | wire.Feedback | wire.Mark, origin: str) -> tuple[object, ...]:
    """With no time, "yes" in one file and "yes" in another are two turns."""
    if isinstance(event, wire.Feedback):
        return origin, event.note, event.useful
    if isinstance(event, wire.Mark):
        return origin, event.note, event.pin, event.outdated, event.kind, str(event.at)
    said = micros(event.at) if event.at else origin
    meta = msgspec.json.encode(event.meta, order="sorted")
    who = event.speaker, event.role, event.agent
    return said, event.session, who, event.key, event.tags, meta, event.text


def _first_line(path: Path, options: Options) -> str:
    with path.open(
        encoding=encoding_of(path, options.encoding), errors="surrogateescape"
    ) as stream:
        while (line := stream.readline(_FIRST_LINE)).isspace():
            pass
    return line.strip()
