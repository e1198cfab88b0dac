"""What a space keeps of forgotten turns, so that a history or a file cannot bring them back.

It is only hashes, under a random key of the space's. Each covers the session or the turn's id as
well as the text, so it says nothing of the same words anywhere else. Only an imported document is
known by its whole text alone, so that its file may be copied or renamed. The sentences that were
cut from a turn are hashed under a scope: see `write/kept_out.py`. A messenger's message is also
known by its id alone, and a document by its key and its path, so that their edits stay out too.

    forgotten  hash        "key" -> the random key
                           hash of id and text -> nothing if it only expired, else `_FOR_GOOD`
                           hash of `message_in` an id, or of a document's key -> `_FOR_GOOD`
                           hash of a document's path -> the hash of its folder's name and path
                           hash of session, role and text -> how many copies, by hash of speaker
                           a scope -> nothing: sentences were cut there
                           hash of a document's text that they were cut from -> its scopes
                           hash of a scope and a sentence -> for each cut, how many characters
                               stay before it -> how many after it, not counting blanks
                           "s", then hash of an imported source's fingerprint -> its origin
    gaps       sorted set  hash of session, then a `Gap`: where in the session a message was
    lapsed     list        what expired turns added to those two, oldest first

Turns may expire without end, so only the latest `MOST_LAPSED` of them are remembered.
"""

import re
import secrets
import struct
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from memd import wire
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.imported import is_document, is_from_file, message_in, paths_of
from memd.store.reads import Read, in_parts, number_field, read_items
from memd.store.records.turns import TurnRecord

MOST_LAPSED = 100_000

_GAP = struct.Struct(">QQQQQQ")
_LABELS_HASH = re.compile(r"@[0-9a-f]{8}(?=/)")
_DOCUMENT = "\0"
_HASH_BYTES = 8
_CUTS_REMEMBERED = 8
_FOR_GOOD = {0: 0}


class Gap(NamedTuple):
    """A message that is gone."""

    address: int
    follows: int
    before: int
    words: int
    speaker: int
    id: int


class Hasher(NamedTuple):
    """A space's hashes. Text is given as its `digest`, which is all that a cut turn has of it."""

    key: bytes

    def turn(self, name: str, text: int) -> int:
        """`name` is from `known_as`. A document's is left out, so that its copies match too."""
        return self._hash("turn", "" if name.startswith(_DOCUMENT) else name, str(text))

    def shortened(self, text: int) -> int:
        return self._hash("shortened", str(text))

    def words(self, session: str, role: str, text: int) -> int:
        return self._hash("words", session, role, str(text))

    def speaker(self, session: str, speaker: str | None) -> int:
        return self._hash("speaker", session, speaker) if speaker else 0

    def message_id(self, session: str, id: int) -> int:
        return self._hash("message", session, str(id)) if id else 0

    def any_wording(self, message: str) -> int:
        return self._hash("any wording", message)

    def document(self, key: str) -> int:
        return self._hash("document", _file_in_folder(key))

    def edits(self, session: str, message_id: int) -> int:
        return self._hash("edits", session, str(message_id))

    def sentence(self, scope: int, words: str) -> int:
        return self._hash("sentence", str(scope), words)

    def path(self, path: str) -> int:
        return self._hash("path", path)

    def source(self, fingerprint: str) -> int:
        return self._hash("source", fingerprint)

    def session(self, session: str) -> bytes:
        return number_field(self._hash("session", session))

    def _hash(self, *parts: str) -> int:
        joined = b"\xff".join([part.encode() for part in parts])
        return int.from_bytes(blake2b(joined, digest_size=_HASH_BYTES, key=self.key).digest())


def _file_in_folder(key: str) -> str:
    """The end of a document's key, which is the same whichever folder around it is imported."""
    return _LABELS_HASH.sub("", "/".join(key.split("/")[-2:]))


def known_as(turn: TurnRecord | wire.Turn) -> str:
    """A turn's id, or for an imported document `_DOCUMENT` and its key."""
    return _DOCUMENT + turn.session if is_document(turn) else turn.id or ""


async def hasher(draft: Draft) -> Hasher:
    """Its key is empty until the space first forgets or imports something."""
    return Hasher(await draft.find_one(draft.forgotten_key, "key") or b"")


async def remember(draft: Draft, turns: Sequence[TurnRecord]) -> None:
    """Note that these turns are being removed."""
    if not turns:
        return
    hashes = await keyed_hasher(draft)
    said: list[tuple[TurnRecord, int]] = []
    lapsed: list[bytes] = []
    for turn in turns:
        # As it was published, and as an export may have had it after a cut.
        texts = turn.in_both_forms([turn.digests[0], *turn.digests[-_CUTS_REMEMBERED:]])
        own = [hashes.turn(known_as(turn), text) for text in texts]
        # Nobody objected to an expired turn's words, so they may be said again. But a gap knows
        # only one text, so that is not for a turn that was cut or had a credential.
        has_lapsed = turn.has_expired(draft.now) and len(texts) == 1
        for each in own:
            draft.forgotten[each] = {} if has_lapsed else _FOR_GOOD
        gap = b""
        if turn.is_message:
            speaker = hashes.speaker(turn.session, turn.speaker)
            as_sent = turn.masked_digests.get(turn.digests[0], turn.digests[0])
            words = hashes.words(turn.session, turn.role, as_sent)
            id = hashes.message_id(turn.session, turn.message_id)
            place = turn.address, turn.follows, turn.before
            gap = hashes.session(turn.session) + _GAP.pack(*place, words, speaker, id)
            draft.write(("ZADD", draft.keys.gaps, 0, gap))
        if has_lapsed:
            lapsed.append(number_field(own[0]) + gap)
        else:
            said += [(turn, text) for text in texts]
            _keep_edits_out(draft, hashes, turn)
    await _count_copies(draft, hashes, said)
    if lapsed:
        await _add_lapsed(draft, lapsed)


async def remember_cut(draft: Draft, turns: Sequence[TurnRecord]) -> None:
    """Note what these turns said before the cut that has just been made. The rest of each stays."""
    if turns:
        said = [(turn, text) for turn in turns for text in turn.in_both_forms([turn.digests[-2]])]
        hashes = await keyed_hasher(draft)
        await _count_copies(draft, hashes, said)
        for turn in turns:
            _keep_edits_out(draft, hashes, turn)


async def load_turns(draft: Draft, turns: Iterable[tuple[str, int]]) -> set[tuple[str, int]]:
    """Those of these (`known_as`, digest of text) that were forgotten."""
    if not (wanted := list(turns)) or not (hashes := await hasher(draft)).key:
        return set()
    fields = {turn: hashes.turn(*turn) for turn in wanted}
    await draft.fetch(draft.forgotten.load(fields.values()))
    return {turn for turn, field in fields.items() if draft.forgotten.get(field) is not None}


async def load_edited(draft: Draft, turns: Sequence[wire.Turn]) -> list[wire.Turn]:
    """Those that are a forgotten message or document, whatever their text is now."""
    if not turns or not (hashes := await hasher(draft)).key:
        return []
    fields = [(turn, *each) for turn in turns for each in _any_wording(hashes, turn).items()]
    await draft.fetch(draft.forgotten.load(field for _, field, _ in fields))
    # With the same name and path but another key, it is a later folder where the first one was.
    return [
        turn
        for turn, field, own in fields
        if (kept := draft.forgotten.get(field)) and (own == _FOR_GOOD or own != kept)
    ]


async def let_in(draft: Draft, document: wire.Turn) -> None:
    """It was published on purpose, so it is wanted after an edit, and under another name."""
    if (hashes := await hasher(draft)).key:
        text = digest(document.text)
        by_text = hashes.turn(known_as(document), text), hashes.shortened(text)
        for field in (*_any_wording(hashes, document), *by_text):
            del draft.forgotten[field]


async def recognise(draft: Draft, values: Mapping[str, str | None]) -> dict[str, str]:
    """Keep the values of fingerprints that are new, and return all that have one."""
    hashes = await keyed_hasher(draft)
    fields = {name: hashes.source(name) for name in values}
    await draft.fetch(draft.sources.load(fields.values()))
    found = {}
    for name, field in fields.items():
        if value := draft.sources.get(field) or values[name]:
            found[name] = draft.sources[field] = value
    return found


def read_gaps(draft: Draft, hashes: Hasher, session: str, limit: int) -> Read[list[Gap]]:
    """A session's latest gaps."""
    prefix = hashes.session(session)
    bounds = b"[" + prefix + b"\xff" * _GAP.size, b"[" + prefix
    command = "ZRANGE", draft.keys.gaps, *bounds, "BYLEX", "REV", "LIMIT", 0, limit
    return read_items(command, lambda member: Gap(*_GAP.unpack(member[_HASH_BYTES:])))


async def keyed_hasher(draft: Draft) -> Hasher:
    if not (await hasher(draft)).key:
        draft.forgotten_key["key"] = secrets.token_bytes(16)
    return await hasher(draft)


def _keep_edits_out(draft: Draft, hashes: Hasher, turn: TurnRecord) -> None:
    if not is_document(turn) or _is_whole_file(draft, turn):
        for field, value in _any_wording(hashes, turn).items():
            draft.forgotten[field] = value


def _is_whole_file(draft: Draft, turn: TurnRecord) -> bool:
    """Whether a file is forgotten as it stands, and not only a note or another version of it."""
    forget = draft.state.forget.event
    if forget is None or forget.note_ids or turn.has_expired(draft.now):
        return False
    return forget.turn is None or (is_from_file(turn) and not turn.outdated)


def _any_wording(hashes: Hasher, turn: TurnRecord | wire.Turn) -> dict[int, dict[int, int]]:
    """The fields by which a message or a document is known after an edit, with their values."""
    name = known_as(turn) if is_document(turn) else message_in(turn.id or "")
    fields = {hashes.any_wording(name): _FOR_GOOD} if name else {}
    if is_document(turn) and (paths := paths_of(turn)):
        folder, file = map(hashes.path, paths)
        fields[file] = {folder: 0}
    return fields


async def _count_copies(draft: Draft, hashes: Hasher, said: list[tuple[TurnRecord, int]]) -> None:
    lines = [
        (hashes.words(turn.session, turn.role, text), hashes.speaker(turn.session, turn.speaker))
        for turn, text in said
        if turn.role in ("user", "assistant")
    ]
    await draft.fetch(draft.forgotten.load(words for words, _ in lines))
    for words, speaker in lines:
        copies = draft.forgotten[words] = draft.forgotten.get(words) or {}
        copies[speaker] = copies.get(speaker, 0) + 1


async def _add_lapsed(draft: Draft, items: list[bytes]) -> None:
    keys, kept = draft.keys, MOST_LAPSED - len(items)
    oldest = await draft.get(read_items(("LRANGE", keys.lapsed, 0, -kept - 1), bytes))
    fields = [int.from_bytes(item[:_HASH_BYTES]) for item in oldest]
    await draft.fetch(draft.forgotten.load(fields))
    for field, item in zip(fields, oldest, strict=True):
        # The turn may have been published again since, and then forgotten.
        if draft.forgotten.get(field) != _FOR_GOOD:
            del draft.forgotten[field]
        draft.write(("ZREM", keys.gaps, item[_HASH_BYTES:]))
    draft.write(("LTRIM", keys.lapsed, len(oldest), -1), *in_parts("RPUSH", keys.lapsed, items))
