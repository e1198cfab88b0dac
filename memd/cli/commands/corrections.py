"""The commands that correct, pin and erase what is remembered."""

from typing import Annotated

from memd import wire
from memd.cli import show
from memd.cli.command import Json, Space, connected
from memd.cli.commands.messages import Id, NoteId, send
from memd.cli.commands.subject import forget_about
from memd.cli.parameters import Argument, Option, option
from memd.cli.terminal import say, say_json
from memd.client.agent.correcting import correct_note
from memd.config import Settings
from memd.errors import Invalid


async def correct(
    settings: Settings,
    note: NoteId,
    text: Annotated[str | None, Argument(help="What is true instead.")] = None,
    space: Space = "default",
    outdated: Annotated[
        bool | None,
        Option("--outdated/--current", help="Retire it, or undo that or a supersession."),
    ] = None,
    kind: Annotated[wire.Kind | None, Option(help="Its kind, or that of the new text.")] = None,
    json: Json = False,
) -> None:
    """Replace a note with new text, retire it, or set its kind. Nothing is erased."""
    if text is None:
        if outdated is None and kind is None:
            raise Invalid("give the new text, or --outdated, --current or --kind")
        await send(wire.Mark, locals(), "text")
        return
    if outdated is not None:
        raise Invalid("new text makes the note outdated, so it takes no --outdated or --current")
    async with connected(settings) as memory:
        stored = await correct_note(memory, space, note, text, kind)
        if json:
            say_json(stored)
        else:
            say(*show.reply(stored), "It replaces:")
            say(*show.note((await memory.note(note, space=space)).note))


async def pin(
    settings: Settings, note: NoteId, space: Space = "default", json: Json = False
) -> None:
    """Put a note first in every context."""
    await send(wire.Mark, locals() | {"pin": True})


async def unpin(
    settings: Settings, note: NoteId, space: Space = "default", json: Json = False
) -> None:
    """Stop putting a note first, however it was pinned."""
    await send(wire.Mark, locals() | {"pin": False})


async def forget(
    settings: Settings,
    space: Space,
    turn: Annotated[str | None, option("One turn.", "ID")] = None,
    notes: Annotated[
        list[str] | None,
        Option("--note", metavar="ID", help="A note's words, in every turn; may be repeated."),
    ] = None,
    key: Annotated[str | None, option("Every version of a key.")] = None,
    session: Annotated[str | None, option("One conversation.")] = None,
    all: Annotated[bool, Option("--all", help="The whole space.")] = False,
    about: Annotated[str | None, option("Search, and choose what to erase.", "SUBJECT")] = None,
    id: Id = None,
    json: Json = False,
) -> None:
    """Erase a turn, notes, a key, a session, a subject or a space, for good."""
    if about is None:
        note, notes = (notes[0], None) if notes and len(notes) == 1 else (None, notes)
        await send(wire.Forget, locals(), "about")
        return
    if any((turn, notes, key, session, all, id, json)):
        raise Invalid("--about asks what to erase, so it takes no other target, --id or --json")
    async with connected(settings) as memory:
        await forget_about(memory, space, about)
