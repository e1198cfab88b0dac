"""Publishing any number of events, no faster than the workers finish them.

Every space shares the events stream, so an import that filled it would make the others wait, and
would need Redis to hold the whole file. Here the next batch goes when an earlier one is answered.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from memd import wire
from memd.client.memory import Memory
from memd.client.transport.redis import Mailbox, over_redis

T = TypeVar("T")

BATCH_EVENTS = 192
BATCH_CHARACTERS = 256 * 1024
BATCHES_IN_FLIGHT = 3

# Replies are kept this long, so one that has not come by then may never be seen.
_TIMEOUT = 300


class _Sent(NamedTuple, Generic[T]):
    mailbox: Mailbox
    labels: dict[str, T]


async def publish_all(
    memory: Memory,
    events: Iterable[tuple[T, wire.Event]],
    on_reply: Callable[[T, wire.Reply], object],
) -> None:
    """Publish (label, event) pairs in order. `on_reply` gets each label once, with its reply."""
    in_flight: deque[_Sent[T]] = deque()
    for batch in _batches(events):
        mailbox = over_redis(memory.transport).mailbox()
        entries = await memory.send([replace(event, reply_to=mailbox.name) for _, event in batch])
        pairs = zip(batch, entries, strict=True)
        in_flight.append(_Sent(mailbox, {e.id or entry: label for (label, e), entry in pairs}))
        if len(in_flight) == BATCHES_IN_FLIGHT:
            await _collect(in_flight.popleft(), on_reply)
    for sent in in_flight:
        await _collect(sent, on_reply)


def _batches(events: Iterable[tuple[T, wire.Event]]) -> Iterator[list[tuple[T, wire.Event]]]:
    """A reply names only an id, so no id is twice in a batch, and each batch has a mailbox."""
    batch: list[tuple[T, wire.Event]] = []
    ids: set[str | None] = set()
    size = 0
    for label, event in events:
        is_full = len(batch) == BATCH_EVENTS or size >= BATCH_CHARACTERS
        if is_full or (event.id and event.id in ids):
            yield batch
            batch, ids, size = [], set(), 0
        batch.append((label, event))
        ids.add(event.id)
        size += sum(map(len, wire.to_entry(event)))
    if batch:
        yield batch


async def _collect(sent: _Sent[T], on_reply: Callable[[T, wire.Reply], object]) -> None:
    while sent.labels:
        for reply in await sent.mailbox.receive("ingest", _TIMEOUT):
            if reply.id in sent.labels:  # A reply may arrive twice.
                on_reply(sent.labels.pop(reply.id), reply)
