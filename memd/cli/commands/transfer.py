"""The commands that move memories in and out."""

import codecs
import sys
from pathlib import Path
from typing import Annotated, Literal

from memd.cli.command import Json, Space, connected, fail
from memd.cli.parameters import Argument, Option
from memd.cli.terminal import count, line, progress, say, say_json, warn
from memd.client.opening import open_memory
from memd.client.spool import Spool
from memd.config import Settings
from memd.errors import Invalid, Unavailable
from memd.wire.lines import as_json


async def import_(
    settings: Settings,
    paths: Annotated[list[Path], Argument(help="Files or folders, or - for JSON Lines on stdin.")],
    space: Annotated[
        str | None,
        Option("--space", "-s", metavar="NAME", help="Overrides the file's own, or `default`."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="How to read a date such as 03/04/2025.")
    ] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="Of the files' text.")] = "utf-8",
    prune: Annotated[
        bool, Option("--prune", help="Forget a folder's documents whose files are gone.")
    ] = False,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Leave out files, as .gitignore does; may be repeated."),
    ] = None,
    name: Annotated[
        str | None,
        Option("--as", metavar="NAME", help="Know the file or folder by this, wherever it is."),
    ] = None,
    restore_forgotten: Annotated[
        bool, Option(help="Also store the turns that were forgotten since.")
    ] = False,
    json: Json = False,
) -> None:
    """Store an export, a chat history, a CSV or a folder of documents. Safe to run twice."""
    from memd.importers.files import Options
    from memd.importers.run import Import

    if name and len(paths) > 1:
        raise Invalid("--as names one file or folder; import each by itself")
    options = Options(
        space,
        date_order,
        _codec(encoding),
        prune,
        name,
        restore_forgotten,
        Spool(settings),
        exclude or (),
    )
    async with connected(settings) as memory:
        with progress("Importing") as advance:
            job = Import(memory, options, on_failure=warn, on_progress=advance)
            try:
                for path in paths:
                    await job.add(path)
            except Unavailable as error:
                so_far = f"{job.tally.stored:,} stored so far; run the import again for the rest"
                raise Unavailable(f"{error} ({so_far})") from None

    tally = job.tally
    if json:
        say_json(tally)
    else:
        applied = tally.applied - len(tally.pruned)
        others = f", {count(applied, 'other event')} applied" * (applied > 0)
        say(
            f"{count(tally.stored, 'turn')} stored{others}, {tally.already_there:,} already there, "
            f"{tally.skipped:,} skipped, {tally.failed:,} failed."
        )
        say(*(f"  {n:,} skipped: {line(reason)}" for reason, n in tally.skipped_because.items()))
        say(
            *(
                f"  forgot {line(key)}, whose file is gone, empty or left out"
                for key in tally.pruned
            )
        )
        if tally.masked:
            say(f"  {count(tally.masked, 'credential')} masked")
        if tally.left_out:
            say(f"  {tally.left_out:,} left out as forgotten; --restore-forgotten stores them")
        for root, label in tally.folders_stored_as.items():
            say(f"  {line(root)} was renamed or shares a name, so its keys begin {line(label)}/")
    if tally.failed:
        fail(f"{tally.failed:,} failed. Mend what is named above and import again")


async def export(
    settings: Settings,
    space: Space = "default",
    every: Annotated[bool, Option("--all", help="Every space.")] = False,
    json: Annotated[bool, Option("--json", hidden=True)] = True,
) -> None:
    """Print a space as JSON Lines of events. `memd import` restores them."""
    from memd.admin.export import export, unapplied
    from memd.admin.spaces import records_behind
    from memd.admin.waiting import WaitingForgets

    is_empty = True
    async with open_memory(settings) as memory:
        store = records_behind(memory)
        names = await memory.spaces() if every else [space]
        waiting = await unapplied(store, names)
        forgets = WaitingForgets(store)
        for name in names:
            async for event in export(store, name, forgets):
                sys.stdout.buffer.write(as_json(event))
                is_empty = False
    sys.stdout.buffer.flush()
    if waiting:
        warn(f"this export may leave out {count(waiting, 'event')} that no worker has applied yet")
    elif is_empty:
        warn("there was nothing to export; `memd spaces` lists the spaces")


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise Invalid(f"--encoding: there is no text encoding named {encoding}") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
