"""Sending a conversation's messages. A worker decides which of them are new."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import msgspec

from memd import wire
from memd.client.agent.frameworks import Said
from memd.client.calls import Client
from memd.client.transport.base import OnQueued
from memd.errors import TooLarge
from memd.wire.http import Queued
from memd.wire.messages import MAX_MESSAGES, MAX_MESSAGES_BYTES, MAX_TEXT_BYTES, TOOL_RESULT
from memd.wire.payloads import without_payloads


async def record(
    memory: Client,
    said: Sequence[Said],
    fields: Mapping[str, Any],
    speaker: str | None,
    meta: Mapping[str, Any] | None,
    on_queued: OnQueued | None = None,
) -> wire.Recorded | Queued:
    """`fields` are the event's own. `speaker` names unnamed users, and `meta` goes on each turn."""
    _refuse_too_much(fields, len(said), meta)
    said = [_without_large_payloads(each) for each in said]
    messages = [_message(each, speaker, meta) for each in said]
    event = wire.build(wire.Record, {**fields, "messages": messages})
    if not said:
        return wire.Recorded(id=event.id or "", turns=[])
    [reply] = await memory.deliver([event], memory.timeout, on_queued)
    wire.unless_error(reply)
    if isinstance(reply, wire.Recorded):
        too_large = reply.too_large
    else:
        too_large = [at for at, each in enumerate(said) if _is_too_large(each.text)]
    if too_large:
        raise TooLarge(
            f"a message's text must be at most {MAX_TEXT_BYTES:,} bytes, and one has "
            f"{len(said[too_large[0]].text.encode()):,}; the others are recorded"
        )
    return cast(wire.Recorded | Queued, reply)


def _refuse_too_much(fields: Mapping[str, Any], count: int, meta: Mapping[str, Any] | None) -> None:
    """Before `meta` is copied to every message, which could take far more than was passed."""
    if count > MAX_MESSAGES:
        raise TooLarge(f"`messages` must be at most {MAX_MESSAGES} items")
    checked = wire.build(wire.Turn, {"space": fields["space"], "text": "-", "meta": meta}).meta
    if count * len(msgspec.json.encode(checked)) > MAX_MESSAGES_BYTES:
        raise TooLarge(
            f"`messages`, with `meta` on each, must be at most {MAX_MESSAGES_BYTES:,} bytes"
        )


def _without_large_payloads(said: Said) -> Said:
    """A picture must not cost a message its words."""
    return said._replace(text=without_payloads(said.text)) if _is_too_large(said.text) else said


def _message(said: Said, speaker: str | None, meta: Mapping[str, Any] | None) -> dict[str, Any]:
    name = said.speaker or (speaker if said.role == "user" else None)
    if said.role == "tool":
        # A tool is not one of the space's speakers.
        name, meta = None, {**(meta or {}), TOOL_RESULT: name or ""}
    text = _text_to_send(said.text)
    return {"id": said.id, "role": said.role, "speaker": name, "text": text, "meta": meta}


def _text_to_send(text: str) -> str:
    """A text past the limit goes as filler, which keeps its place and is reported as too large.

    Whole, it could make the event too large. A part of it could fit once it is masked.
    """
    return "." * (MAX_TEXT_BYTES + 1) if _is_too_large(text) else text


def _is_too_large(text: str) -> bool:
    return len(text.encode(errors="surrogatepass")) > MAX_TEXT_BYTES
