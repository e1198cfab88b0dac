"""Publishing what the readers find, and counting what became of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from msgspec import Struct

from memd import wire
from memd.client.bulk import publish_all
from memd.client.memory import Memory
from memd.importers import documents
from memd.importers.files import Options, Source, as_events, is_documents
from memd.importers.found import Bad, Found, Skipped


class Tally(Struct):
    stored: int = 0
    already_there: int = 0
    applied: int = 0
    """Events that are not turns."""
    skipped: int = 0
    failed: int = 0
    skipped_because: dict[str, int] = {}


@dataclass
class Import:
    memory: Memory
    options: Options
    on_failure: Callable[[str], None]
    on_progress: Callable[[int, int | None], None]
    tally: Tally = field(default_factory=Tally)

    async def add(self, path: Path) -> None:
        """Import one file or folder. Returns when all of it can be recalled."""
        if is_documents(path, self.options):
            await self._add_documents(path)
        else:
            source = Source(path, self.options)
            await self._publish(path, source.read(), lambda: (source.position(), source.size))

    async def _add_documents(self, path: Path) -> None:
        options = self.options
        folder, files = documents.files_in(path)
        stored = await documents.current_versions(self.memory, options.space or "default", folder)
        left = [*reversed(files.items())]
        taken = (left.pop() for _ in files)
        found = documents.read_documents(
            folder, taken, stored, options.encoding, prune=options.prune
        )
        gone = documents.gone(path, stored, files, prune=options.prune)
        await self._publish(path, chain(found, gone), lambda: (len(files) - len(left), len(files)))

    async def _publish(
        self, path: Path, found: Found, position: Callable[[], tuple[int, int | None]]
    ) -> None:
        tally = self.tally

        def fail(where: str, reason: str) -> None:
            tally.failed += 1
            self.on_failure(": ".join(filter(None, (str(path), where, reason))))

        # Reading runs ahead of the workers, so each event carries how far the file had been read.
        def events() -> Iterator[tuple[tuple[str, tuple[int, int | None]], wire.Event]]:
            for item in as_events(found, path.stem, self.options):
                if isinstance(item, Bad):
                    fail(*item)
                elif isinstance(item, Skipped):
                    tally.skipped += 1
                    reasons = tally.skipped_because
                    reasons[item.reason] = reasons.get(item.reason, 0) + 1
                else:
                    yield (item.where, position()), item.event

        def count(label: tuple[str, tuple[int, int | None]], reply: wire.Reply) -> None:
            where, read = label
            self.on_progress(*read)
            match reply:
                case wire.Error():
                    fail(where, reply.message)
                case wire.Stored(duplicate=True):
                    tally.already_there += 1
                case wire.Stored():
                    tally.stored += 1
                case _:
                    tally.applied += 1

        await publish_all(self.memory, events(), count)
