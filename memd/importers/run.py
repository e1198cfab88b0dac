"""Publishing what the readers find, and counting what became of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import Struct

from memd import wire
from memd.client.bulk import publish_all
from memd.client.memory import Memory
from memd.errors import Invalid
from memd.importers import carrying, exports, identity, walk
from memd.importers.edits import Edits
from memd.importers.files import Options, Ready, Source, as_events, is_documents
from memd.importers.found import Bad, Caution, Found, Skipped
from memd.importers.locating import Locator
from memd.importers.nesting import share_out
from memd.importers.readers import documents
from memd.importers.readers.coding_agents import AMONG_TRANSCRIPTS, OPTED_OUT, transcripts_in
from memd.importers.renames import Renames

_WANTED_IN_FILE = "text, events, messages or rows"
_WANTED_IN_FOLDER = (
    f"text in {', '.join(documents.SUFFIXES)} files that are not hidden, ignored or excluded, "
    "for an export's conversations.json, and for coding agents' transcripts"
)


class _Label(NamedTuple):
    where: str
    position: tuple[int, int | None]
    """How much of how much had been read by then."""
    masks_in_file: int


class Tally(Struct):
    stored: int = 0
    already_there: int = 0
    left_out: int = 0
    """Turns that were forgotten since an earlier import, or since the export."""
    applied: int = 0
    """Events that are not turns."""
    pruned: list[str] = []
    """The keys that those forgot, because their files are gone."""
    skipped: int = 0
    failed: int = 0
    masked: int = 0
    """Credentials that this import masked in the turns that were stored."""
    skipped_because: dict[str, int] = {}
    folders_stored_as: dict[str, str] = {}
    """What the keys begin with, for each folder where that is not its name."""

    def skip(self, why: Skipped, count: int = 1) -> None:
        self.skipped += count
        self.skipped_because[why.reason] = self.skipped_because.get(why.reason, 0) + count

    @property
    def found(self) -> int:
        opted_out = self.skipped_because.get(OPTED_OUT.reason, 0)
        return (
            self.stored
            + self.already_there
            + self.left_out
            + self.applied
            + self.failed
            + opted_out
        )


@dataclass
class Import:
    memory: Memory
    options: Options
    on_failure: Callable[[str], None]
    on_progress: Callable[[int, int | None], None]
    tally: Tally = field(default_factory=Tally)

    async def add(self, path: Path) -> None:
        """Import one file or folder. Returns when all of it can be recalled."""
        before = self.tally.found
        await self._add(path)
        if self.tally.found == before:
            self.tally.failed += 1
            wanted = _WANTED_IN_FOLDER if await anyio.Path(path).is_dir() else _WANTED_IN_FILE
            self.on_failure(f"{path}: found nothing to import; looked for {wanted}")

    async def _add(self, path: Path) -> None:
        transcripts, other_files = transcripts_in(path)
        if transcripts:
            if other_files:
                self.tally.skip(AMONG_TRANSCRIPTS, other_files)
            kept = walk.without_excluded(path, transcripts, self.options.exclude)
            for transcript in kept:
                await self._add(transcript)
        elif is_documents(path, self.options):
            await self._add_documents(path)
        else:
            source = Source(path, self.options)
            await self._publish(path, source.read(), lambda: (source.position(), source.size))

    async def _add_documents(self, path: Path) -> None:
        options = self.options
        if "/" in (options.name or ""):
            raise Invalid("--as: a folder's name has no slash, as it begins each document's key")
        root, files = walk.files_in(path, options.exclude)
        chats, files = exports.in_folder(files)
        for chat in chats:
            await self._add(chat)
        read = partial(documents.read_text, encoding=options.encoding)
        space = options.space or "default"
        locator = Locator(self.memory, space, read)
        main, *_ = shares = await share_out(locator, root, files, options.name)
        home = Path(main.folder.meta["folder_path"]) if main.part else root
        if main.folder.label != (options.name or home.name):
            self.tally.folders_stored_as[str(home)] = main.folder.label
        done, total = 0, sum(len(share.files) for share in shares)

        def found() -> Found:
            nonlocal done
            for folder, own, _ in shares:
                for file in own.items():
                    done += 1
                    yield from documents.read_documents(
                        folder,
                        [file],
                        options.encoding,
                        options.date_order,
                        restore=options.restore_forgotten,
                    )

        renames = Renames(self.memory, space, shares)
        await renames.expect()
        await self._publish(path, found(), lambda: (done, total), is_folder=True)
        await renames.follow()
        gone = [(share.folder, name) for share in shares for name in documents.gone(path, *share)]
        for folder, name in gone:
            if options.prune and name in folder.amended:
                await carrying.before_prune(self.memory, space, folder.key(name))
        forgets = (documents.read_gone(*each, prune=options.prune) for each in gone)
        await self._publish(
            path, chain.from_iterable(forgets), lambda: (done, total), is_folder=True
        )

    async def _publish(
        self,
        path: Path,
        found: Found,
        position: Callable[[], tuple[int, int | None]],
        *,
        is_folder: bool = False,
    ) -> None:
        tally, edits = self.tally, Edits()

        def warn(where: str, reason: str) -> None:
            self.on_failure(": ".join(filter(None, (str(path), where, reason))))

        def fail(where: str, reason: str) -> None:
            tally.failed += 1
            warn(where, reason)

        # Reading runs ahead of the workers, so each event carries how far the file had been read.
        def events() -> Iterator[tuple[_Label, Ready]]:
            for item in _repeatable(as_events(found, path.stem, self.options)):
                if isinstance(item, Caution):
                    warn(*item)
                elif isinstance(item, Bad):
                    fail(*item)
                elif item is documents.ALREADY_THERE:
                    tally.already_there += 1
                elif isinstance(item, Skipped):
                    tally.skip(item)
                else:
                    if isinstance(item.event, wire.Turn):
                        item.event.unless_forgotten = not self.options.restore_forgotten
                        edits.notice(item.event)
                    yield _Label(item.where, position(), item.masks_in_file), item

        def count(label: _Label, reply: wire.Reply) -> None:
            self.on_progress(*label.position)
            match reply:
                case wire.Error():
                    fail(label.where, reply.message)
                case wire.Stored(left_out=True):
                    tally.left_out += 1
                case wire.Stored(duplicate=True):
                    tally.already_there += 1
                case wire.Stored():
                    tally.stored += 1
                    tally.masked += max(reply.masked - label.masks_in_file, 0)
                case _ if not is_folder:
                    tally.applied += 1
                # A corrected document is forgotten version by version, and counts once.
                case _ if tally.pruned[-1:] != [label.where]:
                    tally.applied += 1
                    tally.pruned.append(label.where)

        items = events()
        ahead: list[tuple[_Label, Ready]] = []
        origins: identity.Origins | None = None

        def until_an_origin_is_unknown() -> Iterator[tuple[_Label, wire.Event]]:
            taken, ahead[:] = [*ahead], []
            for label, item in chain(taken, items):
                if item.needs_origin and not (origins and origins.knows(item)):
                    ahead.append((label, item))
                    return
                yield label, origins.marked(item) if origins else item.event

        await publish_all(self.memory, until_an_origin_is_unknown(), count)
        while ahead:
            ahead += islice(items, identity.OPENING - 1)
            lines = [item for _, item in ahead if item.needs_origin]
            is_all, name = len(ahead) < identity.OPENING, self.options.name
            origins = origins or await identity.origins_of(self.memory, path, name, lines, is_all)
            await origins.learn(self.memory, lines)
            await publish_all(self.memory, until_an_origin_is_unknown(), count)
        await edits.apply(self.memory)


def _repeatable(items: Iterator[Ready | Skipped | Bad]) -> Iterator[Ready | Skipped | Bad]:
    """A forget that is followed by turns keeps nothing out.

    On a second run it erases those turns too, and they have to be stored again.
    """
    held: list[Ready] = []
    for item in items:
        if not isinstance(item, Ready):
            yield item
        elif isinstance(item.event, wire.Turn | wire.Record):
            for earlier in held:
                if isinstance(earlier.event, wire.Forget):
                    earlier.event.keep_out = False
            yield from (*held, item)
            held.clear()
        elif held or isinstance(item.event, wire.Forget):
            held.append(item)
        else:
            yield item
    yield from held
