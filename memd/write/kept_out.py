"""Keeping a forgotten note's words out of the later versions of a document or a message.

An edit may split the text into other notes, so the words are recognised by their sentences. Those
are hashed under a scope: a document's name, a message's id or, failing that, the message's session.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from anyio.to_thread import run_sync

from memd import wire
from memd.store import forgotten
from memd.store.draft import Draft
from memd.store.forgotten import Hasher
from memd.store.ids import digest
from memd.store.imported import is_document
from memd.store.records.turns import TurnRecord
from memd.text.sentences import Span, sentences

_BULLET = r"(?:[-*+•]|\d{1,3}[.)])[ \t]"
_LEADING_BULLET = re.compile(_BULLET)
_WRAP = re.compile(rf"(?<=\S)[ \t\r]*+\n(?![ \t]*+{_BULLET})(?=[ \t]*+\S)")
_NOT_BLANK = re.compile(r"\S")

_Parts = dict[int, int]
"""For each cut in a sentence: how many characters stay before it, and how many after it."""


class _Sentence(NamedTuple):
    hash: int
    start: int
    words_start: int
    """After a list's bullet or number, which may change when another item is added."""
    end: int
    words: str


async def remember(
    draft: Draft, turn: TurnRecord, before: str, spans: Sequence[Span], after: str
) -> None:
    """Note that these spans have just been cut from a turn's text."""
    hashes = await forgotten.keyed_hasher(draft)
    if is_document(turn):
        scope = hashes.document(turn.session)
        # As its file has it, and as an export may have had it after an earlier cut.
        texts = turn.in_both_forms([turn.digests[0], turn.digests[-2]])
        await _note_shortened(draft, hashes, scope, texts)
    elif turn.message_id or (turn.role == "user" and after.strip()):
        scope = hashes.edits(turn.session, turn.message_id)
    else:
        return  # Nothing would show a later message to be its edit.
    cuts = await run_sync(_cuts_by_sentence, hashes, scope, before, spans, after)
    await _add_cuts(draft, scope, cuts)


async def prepare_messages(draft: Draft, session: str, ids: Iterable[int]) -> None:
    """Load whether anything was cut from the messages whose ids have these digests."""
    if (hashes := await forgotten.hasher(draft)).key:
        await draft.fetch(draft.forgotten.load(hashes.edits(session, id) for id in ids))


async def left_of(draft: Draft, session: str, id: int, text: str) -> str:
    """A message's text, less what was cut from those with its id or, for 0, with none."""
    hashes = await forgotten.hasher(draft)
    scope = hashes.edits(session, id)
    if hashes.key and await draft.find_one(draft.forgotten, scope) is not None:
        text, _ = await _shorten(draft, hashes, scope, text)
    return text


async def prepare(draft: Draft, events: Iterable[wire.Turn]) -> None:
    """Load whether anything was cut from those of these turns that are documents."""
    documents = list(filter(is_document, events))
    if documents and (hashes := await forgotten.hasher(draft)).key:
        await draft.fetch(
            draft.forgotten.load(hashes.document(each.session) for each in documents),
            draft.forgotten.load(hashes.shortened(digest(each.text)) for each in documents),
        )


async def take_over_cuts(draft: Draft, event: wire.Turn) -> None:
    """A copy or a renamed file gets the cuts of its original, so that they hold for its edits."""
    if not (is_document(event) and event.unless_forgotten):
        return
    if not (hashes := await forgotten.hasher(draft)).key:
        return
    document = hashes.document(event.session)
    originals = await draft.find_one(draft.forgotten, hashes.shortened(digest(event.text)))
    for original in {*(originals or ())} - {document}:
        _, found = await _shorten(draft, hashes, original, event.text)
        own = {hashes.sentence(document, each.words): parts for each, parts in found.items()}
        await _add_cuts(draft, document, own)


async def text_to_store(draft: Draft, event: wire.Turn) -> str:
    """A new turn's text, less what was forgotten. Words sent on purpose are kept out no longer."""
    if not is_document(event) or not (hashes := await forgotten.hasher(draft)).key:
        return event.text
    await take_over_cuts(draft, event)
    document = hashes.document(event.session)
    if await draft.find_one(draft.forgotten, document) is None:
        return event.text
    text, found = await _shorten(draft, hashes, document, event.text)
    if not event.unless_forgotten:
        for sentence in found:
            del draft.forgotten[sentence.hash]
        return event.text
    if found:
        await _note_shortened(draft, hashes, document, [digest(event.text)])
    return text


async def _add_cuts(draft: Draft, scope: int, cuts: Mapping[int, _Parts]) -> None:
    await draft.fetch(draft.forgotten.load(cuts))
    draft.forgotten[scope] = {}
    for field, parts in cuts.items():
        known = draft.forgotten[field] = draft.forgotten.get(field) or {}
        for head, tail in parts.items():
            known[head] = min(tail, known.get(head, tail))


async def _note_shortened(draft: Draft, hashes: Hasher, document: int, texts: list[int]) -> None:
    fields = list(map(hashes.shortened, texts))
    await draft.fetch(draft.forgotten.load(fields))
    for field in fields:
        draft.forgotten[field] = (draft.forgotten.get(field) or {}) | {document: 0}


async def _shorten(
    draft: Draft, hashes: Hasher, scope: int, text: str
) -> tuple[str, dict[_Sentence, _Parts]]:
    """The text without what was cut under that scope, and the sentences that were in it."""
    matched: dict[_Sentence, _Parts] = {}
    # What one forget left of a sentence may have been cut again by another.
    while True:
        found = await run_sync(_sentences_in, hashes, scope, text)
        await draft.fetch(draft.forgotten.load(each.hash for each in found))
        cuts = {each: parts for each in found if (parts := draft.forgotten.get(each.hash))}
        if not cuts:
            return text, matched
        matched |= cuts
        text = await run_sync(_without, text, cuts)


def _sentences_in(hashes: Hasher, scope: int, text: str) -> list[_Sentence]:
    """Read both ways: a line's end may close a sentence, or only wrap it."""
    unwrapped = _WRAP.sub(lambda wrap: " " * len(wrap[0]), text)
    found = []
    for start, end in {*sentences(text), *sentences(unwrapped)}:
        bullet = _LEADING_BULLET.match(text, start, end)
        words_start = bullet.end() if bullet else start
        words = _without_blanks(text[words_start:end])
        if any(map(str.isalnum, words)):
            found.append(_Sentence(hashes.sentence(scope, words), start, words_start, end, words))
    return found


def _cuts_by_sentence(
    hashes: Hasher, scope: int, before: str, spans: Sequence[Span], after: str
) -> dict[int, _Parts]:
    # One that the text still has elsewhere, such as a table's header, was not forgotten.
    remaining = {each.hash for each in _sentences_in(hashes, scope, after)}
    cuts: dict[int, _Parts] = defaultdict(dict)
    for field, _, start, end, _ in _sentences_in(hashes, scope, before):
        for low, high in spans:
            if max(low, start) < min(high, end) and field not in remaining:
                head, tail = _without_blanks(before[start:low]), _without_blanks(before[high:end])
                cuts[field][len(head)] = len(tail)
    return cuts


def _without(text: str, cuts: dict[_Sentence, _Parts]) -> str:
    spans = []
    for (_, start, words_start, end, _), parts in cuts.items():
        places = [match.start() for match in _NOT_BLANK.finditer(text, words_start, end)]
        for head, tail in parts.items():
            spans.append((places[head] if head or tail else start, places[-1 - tail] + 1))
    kept, position = [], 0
    for low, high in sorted(spans):
        kept.append(text[position:low])
        position = max(position, high)
    return "".join(kept) + text[position:]


def _without_blanks(text: str) -> str:
    return "".join(text.split())
