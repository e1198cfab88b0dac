"""Putting a mask in the place of each credential. Masking twice changes nothing more."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from memd import wire
from memd.credentials.assignments import is_assigned_password
from memd.credentials.search import MASK, find, may_have_credentials

M = TypeVar("M", bound=wire.Message)
T = TypeVar("T")
R = TypeVar("R")

_QUICK_BYTES = 64 * 1024
# Names such as `id`, `key` and `session` stay as they are: masked, two of them would become one.
_FIELDS = ("text", "meta", "tags", "source", "query", "messages", "remarks", "summaries", "labels")


def mask_bytes(text: bytes) -> bytes:
    if not may_have_credentials(text):
        return text
    edges = [0, *(edge for span in find(text) for edge in span), len(text)]
    kept = zip(edges[::2], edges[1::2], strict=True)
    return MASK.encode().join(text[start:end] for start, end in kept)


def mask_text(text: str) -> str:
    return mask_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def can_mask_at_once(text: str) -> bool:
    """False if the vendors' patterns may be needed and are not cached, which takes seconds."""
    if not may_have_credentials(text.encode(errors="surrogatepass")):
        return True
    from memd.credentials.catalogue import is_cached

    return is_cached()


def mask_message(message: M) -> M:
    """The message itself if it has no credential. Raises `TooLarge` if masks make it too long."""
    content = msgspec.to_builtins(_content(message))
    masked = _mask_value(content)
    if masked == content:
        return message
    return wire.build(type(message), msgspec.to_builtins(message) | masked)


def mask_messages(messages: Sequence[M]) -> list[M]:
    return [mask_message(message) for message in messages]


def mask_entry(entry: Sequence[str | bytes]) -> list[bytes]:
    """For an entry that does not parse, where any field may be the text."""
    return [mask_bytes(part.encode() if isinstance(part, str) else part) for part in entry]


def count_masks(*values: object) -> int:
    """In texts, or in anything else that JSON can hold."""
    return msgspec.json.encode(values).count(MASK.encode())


async def without_blocking(mask: Callable[[T], R], value: T) -> R:
    """`mask(value)`, on a thread if that may need the catalogue or a long search."""
    import anyio.to_thread  # A hook has no event loop, and no time to load one.

    items = value if isinstance(value, list) else [value]
    raw = ascii([_content(v) if isinstance(v, wire.Message) else v for v in items]).encode()
    if len(raw) > _QUICK_BYTES or may_have_credentials(raw):
        return await anyio.to_thread.run_sync(mask, value)
    return mask(value)


def _content(message: wire.Message) -> dict[str, Any]:
    return {name: value for name in _FIELDS if (value := getattr(message, name, None))}


def _mask_value(value: Any, name: str = "") -> Any:
    match value:
        case str() if name not in _FIELDS and is_assigned_password(name, value):
            return MASK
        case str():
            # Some tokens are known only by the name that they are kept under.
            lead = "" if name in _FIELDS else f"{name}: "
            masked = mask_text(lead + value)
            return masked[len(lead) :] if masked.startswith(lead) else mask_text(value)
        case list() | tuple():
            return type(value)(_mask_value(item, name) for item in value)
        case dict():
            return {mask_text(str(k)): _mask_value(item, str(k)) for k, item in value.items()}
    return value
