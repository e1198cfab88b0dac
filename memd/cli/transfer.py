"""The commands that move memories in and out."""

from pathlib import Path

from memd import wire
from memd.cli.command import Json
from memd.cli.terminal import say
from memd.client.bulk import publish_all
from memd.client.opening import open_memory
from memd.config import Settings


async def import_(
    settings: Settings, file: Path, space: str | None = None, json: Json = False
) -> None:
    """Store a JSON Lines file of events."""
    import msgspec

    rows = [msgspec.json.decode(each) for each in file.read_bytes().splitlines() if each.strip()]
    override = {"space": space} if space else {}
    events = [wire.parse_event({"space": "default"} | row | override) for row in rows]
    replies: list[wire.Reply] = []
    async with open_memory(settings) as memory:
        await publish_all(memory, enumerate(events), lambda _, reply: replies.append(reply))
    say(f"Stored {sum(isinstance(reply, wire.Stored) for reply in replies)} of {len(events)}.")
