"""`memd dead`."""

import os
from typing import Annotated, Any, Literal

from msgspec.structs import asdict

from memd import wire
from memd.cli import show
from memd.cli.command import Json, connected, fail
from memd.cli.parameters import Argument, Option, option
from memd.cli.terminal import bold, colour, count, dim, line, paragraph, say, say_json, warn
from memd.config import Settings
from memd.errors import Invalid

_PREVIEW = 100


async def dead(
    settings: Settings,
    action: Annotated[Literal["list", "show", "retry", "drop"], Argument()] = "list",
    entries: Annotated[list[str] | None, Argument(help="As listed.")] = None,
    space: Annotated[str | None, option("Only this space's; else every space's.")] = None,
    every: Annotated[bool, Option("--all", help="Retry or drop all that are listed.")] = False,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="FIELD=VALUE", help="Mend a field to retry; FIELD= removes it."),
    ] = None,
    json: Json = False,
) -> None:
    """List, show, retry or drop the events that failed."""
    from memd.admin import dead as letters
    from memd.admin.spaces import records_behind

    if action in ("retry", "drop") and bool(entries) == every:
        raise Invalid(f"`memd dead {action}` takes either entries or --all")
    if changes and (action != "retry" or not all("=" in change for change in changes)):
        raise Invalid("--set takes FIELD=VALUE, and goes with `memd dead retry`")
    mended = dict(os.fsencode(change).split(b"=", 1) for change in changes or ())

    async with connected(settings) as memory:
        store = records_behind(memory)
        notices = await letters.notices(store, space, entries or ())
        if action == "drop":
            await letters.drop(store, notices)
            dropped = len(notices)
            say_json({"dropped": dropped}) if json else say(f"Dropped {count(dropped, 'event')}.")
        elif action == "retry":
            replies = [
                await letters.retry(memory, store, each, mended, may_forget=not every)
                for each in notices
            ]
            _report([notice.entry for notice in notices], replies, json)
        else:
            found = [
                asdict(each) | {"event": letters.as_text(await letters.read_event(store, each))}
                for each in notices
            ]
            say_json(found) if json else _print(found, in_full=action == "show")


def _print(letters: list[dict[str, Any]], *, in_full: bool) -> None:
    for letter in letters:
        where = f"in {letter['space']}" if letter["space"] else "in no space"
        cause = f"{colour(letter['code'], 'yellow')}: {line(letter['reason'])}"
        say(f"{bold(letter['entry'])}  {dim(where)}  {cause}")
        for name, value in letter["event"].items():
            shown = value if in_full or len(value) <= _PREVIEW else f"{value[:_PREVIEW]}…"
            say(paragraph(f"{name[:_PREVIEW]}: {shown}", "    "))
    if not letters:
        say("No dead letters.")


def _report(entries: list[str], replies: list[wire.Reply], json: bool) -> None:
    if json:
        say_json(replies)
    for entry, reply in zip(entries, replies, strict=True):
        if isinstance(reply, wire.Error):
            warn(f"{entry}: {reply.message}")
        elif not json:
            say(*show.reply(reply))
    if failures := sum(isinstance(reply, wire.Error) for reply in replies):
        fail(f"{failures} of {len(replies)} failed again; mend a field with --set FIELD=VALUE")
