"""Keeping a forgotten note's words out of an imported document's later versions.

An edit may split the document into other notes, so the words are recognised by their sentences.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from anyio.to_thread import run_sync

from memd import wire
from memd.store import forgotten
from memd.store.draft import Draft
from memd.store.forgotten import Hasher
from memd.store.imported import is_document
from memd.text.sentences import Span, sentences

_BULLET = r"(?:[-*+•]|\d{1,3}[.)])[ \t]"
_LEADING_BULLET = re.compile(_BULLET)
_WRAP = re.compile(rf"(?<=\S)[ \t\r]*+\n(?![ \t]*+{_BULLET})(?=[ \t]*+\S)")
_NOT_BLANK = re.compile(r"\S")


class _Sentence(NamedTuple):
    hash: int
    start: int
    words_start: int
    """After a list's bullet or number, which may change when another item is added."""
    end: int


async def remember(draft: Draft, key: str, before: str, spans: Sequence[Span], after: str) -> None:
    """Note that these spans were cut from a document's text."""
    hashes = await forgotten.keyed_hasher(draft)
    cuts = await run_sync(_cuts_by_sentence, hashes, key, before, spans, after)
    await draft.fetch(draft.forgotten.load(cuts))
    draft.forgotten[hashes.document(key)] = {}
    for field, parts in cuts.items():
        known = draft.forgotten[field] = draft.forgotten.get(field) or {}
        for head, tail in parts.items():
            known[head] = min(tail, known.get(head, tail))


async def prepare(draft: Draft, events: Iterable[wire.Turn]) -> None:
    """Load whether anything was cut from those of these turns that are documents."""
    keys = [event.session for event in events if is_document(event)]
    if keys and (hashes := await forgotten.hasher(draft)).key:
        await draft.fetch(draft.forgotten.load(map(hashes.document, keys)))


async def text_to_store(draft: Draft, event: wire.Turn) -> str:
    """A new turn's text, less what was forgotten. Words sent on purpose are kept out no longer."""
    text, key = event.text, event.session
    if not is_document(event):
        return text
    hashes = await forgotten.hasher(draft)
    if not hashes.key or await draft.find_one(draft.forgotten, hashes.document(key)) is None:
        return text
    matched: set[int] = set()
    # What one forget left of a sentence may have been cut again by another.
    while True:
        found = await run_sync(_sentences_in, hashes, key, text)
        await draft.fetch(draft.forgotten.load(each.hash for each in found))
        cuts = {each: parts for each in found if (parts := draft.forgotten.get(each.hash))}
        if not cuts:
            break
        matched.update(each.hash for each in cuts)
        text = await run_sync(_without, text, cuts)
    if event.unless_forgotten:
        return text
    for field in matched:
        del draft.forgotten[field]
    return event.text


def _sentences_in(hashes: Hasher, key: str, text: str) -> list[_Sentence]:
    """Read both ways: a line's end may close a sentence, or only wrap it."""
    unwrapped = _WRAP.sub(lambda wrap: " " * len(wrap[0]), text)
    found = []
    for start, end in {*sentences(text), *sentences(unwrapped)}:
        bullet = _LEADING_BULLET.match(text, start, end)
        words_start = bullet.end() if bullet else start
        words = _without_blanks(text[words_start:end])
        if any(map(str.isalnum, words)):
            found.append(_Sentence(hashes.sentence(key, words), start, words_start, end))
    return found


def _cuts_by_sentence(
    hashes: Hasher, key: str, before: str, spans: Sequence[Span], after: str
) -> dict[int, dict[int, int]]:
    # One that the document still has elsewhere, such as a table's header, was not forgotten.
    remaining = {each.hash for each in _sentences_in(hashes, key, after)}
    cuts: dict[int, dict[int, int]] = defaultdict(dict)
    for field, _, start, end in _sentences_in(hashes, key, before):
        for low, high in spans:
            if max(low, start) < min(high, end) and field not in remaining:
                head, tail = _without_blanks(before[start:low]), _without_blanks(before[high:end])
                cuts[field][len(head)] = len(tail)
    return cuts


def _without(text: str, cuts: dict[_Sentence, dict[int, int]]) -> str:
    spans = []
    for (_, start, words_start, end), parts in cuts.items():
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
