"""Telling which new messages are edits of one that lost a note, and must not bring it back."""

from collections.abc import Sequence

from memd import wire
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.records.turns import TurnRecord
from memd.text.words import terms
from memd.write import kept_out
from memd.write.history.threads import Known

_CUT_TURNS_COMPARED = 8


def id_digest(message: wire.Said) -> int:
    return digest(message.id) if message.id else 0


def has_same_author(turn: TurnRecord, message: wire.Said) -> bool:
    """A speaker who is not named may be anybody."""
    return turn.role == message.role and turn.speaker in (None, message.speaker or turn.speaker)


async def edits_of_cut(
    draft: Draft, event: wire.Record, indexes: Sequence[int], session: Sequence[Known]
) -> list[int]:
    """Those of these messages that are to be stored without some forgotten sentences."""
    gone = [each.address for each in session if not each.is_whole]
    messages = {index: event.messages[index] for index in indexes}
    await kept_out.prepare_messages(draft, event.session, map(id_digest, messages.values()))
    found = []
    for index, message in messages.items():
        if not (message.id or message.role == "user"):
            continue  # Answers repeat each other's lines, as in code.
        rest = await kept_out.left_of(draft, event.session, id_digest(message), message.text)
        # Whoever writes some of the forgotten words and nothing else has said them again.
        is_cut = rest != message.text and rest.strip()
        if is_cut and (message.id or await _is_like_one(draft, message, rest, gone)):
            found.append(index)
    return found


async def _is_like_one(draft: Draft, message: wire.Said, rest: str, gone: Sequence[int]) -> bool:
    """Whether it has most of the words that a forget left of one of its speaker's messages."""
    turns = await draft.find(draft.turns, gone)
    own = [turn.address for turn in turns if has_same_author(turn, message)]
    words = set(terms(rest))
    left = await draft.find(draft.bodies, own[-_CUT_TURNS_COMPARED:])
    return any(2 * len(words & (kept := set(terms(each.text)))) > len(kept) for each in left)
