"""An event-driven memory daemon for AI agents. This is its client."""

from memd import blocking
from memd.client.memory import Memory, Published
from memd.client.opening import connect, embedded
from memd.errors import (
    Conflict,
    Failed,
    Forbidden,
    Invalid,
    MemdError,
    NotFound,
    TooLarge,
    Unavailable,
)
from memd.wire import Filter, Note, Recalled

__all__ = [
    "Conflict",
    "Failed",
    "Filter",
    "Forbidden",
    "Invalid",
    "MemdError",
    "Memory",
    "NotFound",
    "Note",
    "Published",
    "Recalled",
    "TooLarge",
    "Unavailable",
    "blocking",
    "connect",
    "embedded",
]
