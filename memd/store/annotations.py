"""What an LLM wrote, one record for each call, and what it has yet to be asked.

Anything in a reply may hold words from anything in its prompt. So a record lists every note that
was shown, and goes as a whole when the turn of any of them does. The model is shown only what
was said, never what it wrote, so this does not reach from one record to the next.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from memd import wire
from memd.notes import SECOND, digest, turn_of
from memd.store import relations
from memd.store.reads import Read, number_field
from memd.store.records import TurnRecord
from memd.wire.annotation import Remark

if TYPE_CHECKING:
    from memd.store.draft import Draft
    from memd.store.space import Space

LINGER = 2 * SECOND
"""How long a turn waits for others to share its call."""

_TRIES = 0xF


class Annotation(Struct, array_like=True):
    number: int
    event: wire.Annotation
    addresses: list[int]
    """Of each of its sources."""
    last_entered: int
    """The turn among them that was published last."""
    first_said: int
    last_said: int
    linked: list[int] = []
    """The notes that it gave links to."""
    captioned: list[int] = []
    """The topics that it gave captions to."""

    @property
    def turns(self) -> list[int]:
        return list(dict.fromkeys(map(turn_of, self.addresses)))

    def remark_on(self, address: int) -> Remark | None:
        return next((r for r in self.event.remarks if self.addresses[r.source] == address), None)

    def summed_up(self, last: int) -> list[int]:
        """The turns of the summary that ends at a turn, latest first."""
        each = ([turn_of(self.addresses[i]) for i in s.sources[::-1]] for s in self.event.summaries)
        return next((turns for turns in each if turns[0] == last), [last])


def number_of(event: wire.Annotation) -> int:
    """The same in any space, so that importing twice changes nothing."""
    parts = event.sources, event.remarks, event.relations, event.summaries, event.labels
    return digest(msgspec.json.encode(parts).decode())


def hex_digest(number: int) -> str:
    return f"{number:016x}"


async def shown(space: "Space", turns: Iterable[int], limit: int = -1) -> list[int]:
    """The annotations whose calls were shown any of these turns, up to `limit` for each."""
    if not space.state.annotations:
        return []
    prefixes = [relations.shown_to(turn) for turn in turns]
    found = await space.get(relations.read_tails(space.keys.relations, prefixes, limit))
    return list(dict.fromkeys(int.from_bytes(tail) for tails in found for tail in tails))


class Waiting(NamedTuple):
    """A turn's address in `unread`, or a session's name in `unsummarised`."""

    member: bytes
    due: int
    tries: int


def read_waiting(key: str, limit: int) -> Read[list[Waiting]]:
    """Those that are due first."""
    return Read(
        [("ZRANGE", key, 0, limit - 1, "WITHSCORES")],
        lambda replies: [
            Waiting(member, score & ~_TRIES, score & _TRIES)
            for member, score in zip(
                replies[0][::2], (int(float(raw)) for raw in replies[0][1::2]), strict=True
            )
        ],
    )


def postpone(draft: "Draft", key: str, waiting: Waiting, due: int) -> None:
    """Count a failed try, in the score's last bits. What was forgotten meanwhile stays out."""
    score = due & ~_TRIES | min(waiting.tries + 1, _TRIES)
    draft.write(("ZADD", key, "XX", score, waiting.member))


def await_reading(draft: "Draft", turn: TurnRecord) -> None:
    """A keyed turn is never shown: its words would outlast their version in what was written."""
    if draft.state.enriching and turn.notes and not (turn.key or turn.annotation):
        due = (draft.now + LINGER) & ~_TRIES
        draft.write(("ZADD", draft.keys.unread, "NX", due, number_field(turn.address)))


def await_summary(draft: "Draft", session: str, delay: int, *conditions: str) -> None:
    if draft.state.enriching:
        due = (draft.now + max(delay, LINGER)) & ~_TRIES
        draft.write(("ZADD", draft.keys.unsummarised, *conditions, due, session))
