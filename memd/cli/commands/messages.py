"""The commands that each send one message and print its reply."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import click
import msgspec

from memd import wire
from memd.cli import show
from memd.cli.command import Json, Space, command, connected
from memd.cli.parameters import Argument, Option, option
from memd.cli.terminal import paragraph, say, say_json, warn
from memd.config import Settings
from memd.errors import Invalid
from memd.wire.messages import MAX_TEXT_BYTES
from memd.wire.zones import with_local_zone

Query = Annotated[str | None, Argument(help="What to look for.")]
Filter = Annotated[str | None, option('Only what matches, as in \'{"speaker": "Ana"}\'.', "JSON")]
Count = Annotated[int, Option("-k", "--k", help="How many.")]
MinScore = Annotated[float, Option(help="Leave out notes that score less, from 0 to 1.")]
After = Annotated[str | None, option("First wait for the events up to this entry.", "ENTRY")]
WaitMs = Annotated[int | None, option("How long to wait for them.", "MS")]
Zone = Annotated[str | None, option("A time zone, such as Asia/Tokyo; else this machine's.")]
NoteId = Annotated[str, Argument(help="The note's id.")]
Id = Annotated[str | None, option("Makes it safe to send twice.")]

_NOT_SENT = ("settings", "json", "context")


async def publish(
    settings: Settings,
    text: Annotated[str, Argument(help="What was said, or - to read it from stdin.")],
    space: Space = "default",
    session: Annotated[str | None, option("The conversation.")] = None,
    speaker: Annotated[str | None, option("Who said it.")] = None,
    role: Annotated[wire.Role, Option(help="In which part.")] = "user",
    agent: Annotated[str | None, option("The agent that heard it.")] = None,
    at: Annotated[str | None, option("When it was said; else now.", "TIME")] = None,
    zone: Zone = None,
    id: Id = None,
    tags: Annotated[
        list[str] | None, Option("--tag", "--tags", metavar="NAME", help="Give it once per tag.")
    ] = None,
    meta: Annotated[str | None, option("An object of your own.", "JSON")] = None,
    key: Annotated[str | None, option("What this is the latest version of.")] = None,
    pin: Annotated[bool, Option("--pin", help="Put it first in every context.")] = False,
    notes: Annotated[bool | None, Option("--notes/--no-notes", help="Make notes of it.")] = None,
    ttl: Annotated[float | None, option("Forget it after this long.", "SECONDS")] = None,
    kind: Annotated[wire.Kind | None, Option(help="Its notes' kind, if you know it.")] = None,
    source: Annotated[str | None, option("The file or URL, if it is a document.", "PATH")] = None,
    pasted: Annotated[bool, Option("--pasted", help="The words are somebody else's.")] = False,
    replaces: Annotated[
        list[str] | None, option("A note or turn that it supersedes; may be repeated.", "ID")
    ] = None,
    json: Json = False,
) -> None:
    """Add a turn, and wait until it can be recalled."""
    if text == "-":
        text = sys.stdin.read(MAX_TEXT_BYTES + 2).removesuffix("\n")
    await send(wire.Turn, locals())


async def recall(
    settings: Settings,
    query: Query = None,
    space: Space = "default",
    k: Count = 10,
    session: Annotated[str | None, option("Also show this session's window.")] = None,
    also: Annotated[list[str] | None, option("Another space to search; may be repeated.")] = None,
    filter: Filter = None,
    at: Annotated[str | None, option("The asker's now.", "TIME")] = None,
    as_of: Annotated[str | None, option("Only what was said by then.", "TIME")] = None,
    zone: Zone = None,
    min_score: MinScore = 0,
    context: Annotated[bool, Option("--context", help="Print the text for a prompt.")] = False,
    budget: Annotated[int, Option(help="Tokens for that text.")] = 1500,
    profile: Annotated[int | None, option("The most of them for the profile.", "TOKENS")] = None,
    speaker: Annotated[str | None, option("Who is asking; the profile is theirs.")] = None,
    strategy: Annotated[wire.Strategy, Option(help="How to search.")] = "auto",
    rerank: Annotated[bool, Option("--rerank", help="Take longer, and order better.")] = False,
    explain: Annotated[bool, Option("--explain", help="Show why each note ranked.")] = False,
    after: After = None,
    wait_ms: WaitMs = None,
    json: Json = False,
) -> None:
    """Find the notes that answer a query. With none, give a briefing."""
    await send(wire.Recall, locals())


async def profile(
    settings: Settings,
    space: Space = "default",
    speaker: Annotated[str | None, option("Only this speaker's lines.")] = None,
    budget: Annotated[int, Option(help="The most tokens.")] = 500,
    filter: Filter = None,
    as_of: Annotated[str | None, option("As it was then.", "TIME")] = None,
    notes: Annotated[bool, Option("--notes", help="Show its notes, with their ids.")] = False,
    after: After = None,
    wait_ms: WaitMs = None,
    json: Json = False,
) -> None:
    """Show what always applies, and what is true now."""
    await send(wire.GetProfile, locals(), "notes")


async def list_(
    settings: Settings,
    space: Space = "default",
    of: Annotated[Literal["notes", "turns", "sessions"], Option(help="What to list.")] = "notes",
    k: Count = 10,
    filter: Filter = None,
    cursor: Annotated[str | None, option("Where the last page ended.", "CURSOR")] = None,
    after: After = None,
    wait_ms: WaitMs = None,
    json: Json = False,
) -> None:
    """List notes, turns or sessions, newest first."""
    await send(wire.GetList, locals())


def _for_session(name: str, kind: type[wire.GetWindow | wire.End], help: str) -> click.Command:
    """A command whose message names only a session, given as a word or as a flag."""

    async def run(
        settings: Settings,
        word: Annotated[str, Argument(metavar="[SESSION]", help="Which conversation.")] = "default",
        session: Annotated[str | None, option("The same, as a flag.")] = None,
        space: Space = "default",
        json: Json = False,
    ) -> None:
        session = word if session is None else session
        await send(kind, locals(), "word", "kind")

    run.__name__, run.__doc__ = name, help
    return command(run)


window = _for_session("window", wire.GetWindow, "Show a session's latest turns.")
end = _for_session("end", wire.End, "Clear a session's window. Its notes stay.")


async def note(
    settings: Settings,
    note: NoteId,
    space: Space = "default",
    json: Json = False,
) -> None:
    """Show a note with its links and history."""
    await send(wire.GetNote, locals())


async def tree(
    settings: Settings,
    topic: Annotated[str | None, Argument(help="Start below this topic's id.")] = None,
    space: Space = "default",
    depth: Annotated[int, Option(help="Levels: domains, categories, traces.")] = 3,
    json: Json = False,
) -> None:
    """Show the topics of a space."""
    await send(wire.GetTree, locals())


async def watch(
    settings: Settings,
    query: Query = None,
    space: Space = "default",
    filter: Filter = None,
    min_score: MinScore = 0.3,
    cursor: Annotated[str | None, option("Resume there; 0 is the oldest kept.", "CURSOR")] = None,
    json: Json = False,
) -> None:
    """Print new notes as they are made. A query picks those that are relevant."""
    wanted = _object("filter", filter)
    async with connected(settings) as memory:
        notes = memory.watch(query, space=space, filter=wanted, min_score=min_score, cursor=cursor)
        await memory.list(space=space, k=1)  # A watch would wait in silence for a worker.
        try:
            async for found in notes:
                say_json(found) if json else say(*show.note(found, scored=bool(query)))
        finally:
            if notes.cursor:
                warn(f"resume with --cursor {notes.cursor}")


async def feedback(
    settings: Settings,
    note: NoteId,
    useful: Annotated[bool, Option("--useful/--not-useful", help="Whether it helped.")],
    space: Space = "default",
    id: Id = None,
    json: Json = False,
) -> None:
    """Move a note up or down among near-equals."""
    await send(wire.Feedback, locals())


async def send(
    kind: type[wire.Event | wire.Request], arguments: Mapping[str, Any], *not_sent: str
) -> None:
    """A command's parameters are named after its message's fields."""
    fields = {
        name: _object(name, value) if name in ("meta", "filter") else value
        for name, value in arguments.items()
        if name not in (*_NOT_SENT, *not_sent)
    }
    message = wire.build(kind, with_local_zone(fields) if "zone" in fields else fields)
    async with connected(arguments["settings"]) as memory:
        reply = await memory.call(message)

    if arguments["json"]:
        say_json(reply)
    elif isinstance(reply, wire.Recalled) and arguments["context"]:
        say(paragraph(reply.context))
    elif isinstance(reply, wire.ProfileReply) and reply.notes and arguments["notes"]:
        say(*(row for note in reply.notes for row in show.note(note)))
    else:
        say(*show.reply(reply))
    wire.unless_error(reply)
    if isinstance(reply, wire.Answer) and reply.pending:
        warn("some earlier events are not in this answer yet")


def _object(name: str, text: str | None) -> dict[str, Any] | None:
    try:
        return None if text is None else msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"--{name} must be a JSON object: {error}") from None
