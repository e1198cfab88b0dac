"""Turning a `record` into the turns that its session does not have yet.

The worker decides, inside a commit, so every sender gets the same answer and none has to remember
what it sent. The event stays at the head of the inbox until all of its new turns are stored.
"""

from collections import Counter, defaultdict

from memd import wire
from memd.credentials.masking import count_masks
from memd.store import forgotten
from memd.store.addresses import turn_address
from memd.store.draft import Draft
from memd.store.forgotten import Hasher
from memd.store.ids import digest
from memd.store.indexes import relations
from memd.store.records.state import Recording
from memd.wire.messages import MAX_MESSAGES, MAX_TEXT_BYTES
from memd.write import kept_out
from memd.write.history import threads
from memd.write.history.align import SHORTEST_HISTORY, Line
from memd.write.history.rewording import edits_of_cut, has_same_author, id_digest
from memd.write.history.threads import Known, Reading
from memd.write.history.unmasked import digests_as_sent
from memd.write.sessions import list_by_message_id

FURTHEST_BACK = 2 * MAX_MESSAGES

_FIRST_LOOK_BACK = 200
_WORDINGS_REPLACED = 8
_STEP_TURNS = 128
_STEP_FACETS = 500
_STEP_CHARACTERS = 1_000_000


async def begin(draft: Draft, id: str, event: wire.Record) -> Recording | wire.Error:
    """Decide which of the messages to store."""
    hashes = await forgotten.hasher(draft)
    texts = [digest(message.text) for message in event.messages]
    ids = [_turn_id(id, index) for index in range(len(texts))]
    lines = [
        Line(
            hashes.words(event.session, message.role, text),
            hashes.speaker(event.session, message.speaker),
            hashes.message_id(event.session, id_digest(message)),
        )
        for message, text in zip(event.messages, texts, strict=True)
    ]
    session, reading = await _recognise(draft, hashes, event, lines)
    known = reading.known
    unknown = [index for index in range(len(lines)) if index not in known]
    lines = await _without_padding(draft, hashes, event, lines)

    await draft.fetch(
        draft.ids.load(ids),
        draft.forgotten.load(lines[index].words for index in unknown),
    )
    taken = {i: address for i in unknown if (address := draft.ids.get(ids[i])) is not None}
    await draft.fetch(draft.turns.load(taken.values()))
    # Whatever the answer, these words are in Redis's files again, and may be forgotten ones.
    draft.outgoing.scrub |= any(len(turn.digests) > 1 for turn in draft.turns.found(taken.values()))
    gone = await forgotten.load_turns(draft, [(ids[index], texts[index]) for index in unknown])
    erased = {index for index in unknown if (ids[index], texts[index]) in gone}
    left_out = erased | _forgotten_elsewhere(draft, session, lines, set(unknown))
    left_out |= {index for index, each in known.items() if not each.is_whole}
    draft.outgoing.scrub |= bool(left_out)
    if any(texts[index] not in draft.turns[address].digests for index, address in taken.items()):
        message = "`id` is taken by a record of other messages, so nothing was stored"
        return wire.Error(id=id, code="conflict", message=message)

    oversized = {i for i in unknown if len(event.messages[i].text.encode()) > MAX_TEXT_BYTES}
    # A record that is sent again late may line up with nothing. But each message up to the last
    # one that it stored was dealt with the first time.
    own = {index for index, each in known.items() if draft.ids.get(ids[index]) == each.address}
    dealt_with = range(max([*taken, *erased, *own], default=-1) + 1)
    passed_over = {*oversized, *left_out, *dealt_with}
    fresh = [index for index in unknown if index not in passed_over]
    # A forgotten message that has come this far was said again, word for word.
    reworded = [index for index in fresh if not draft.forgotten.get(lines[index].words)]
    shortened = await edits_of_cut(draft, event, reworded, session)
    draft.outgoing.scrub |= bool(shortened)
    new = reading.joints(fresh)
    # One that a known message follows was reported when it was new.
    last_known = max(known, default=-1)
    too_large = sorted(index for index in oversized if index > last_known)
    edits = await _edits(draft, event, {i: reading.reworded.get(i, []) for i, _, _ in new})
    return Recording(
        new, left_out=len(left_out), too_large=too_large, edits=edits, shortened=shortened
    )


async def next_turns(
    draft: Draft, recording: Recording, id: str, event: wire.Record
) -> list[wire.Turn]:
    """As many of the new turns as one commit holds."""
    turns, facets, size = [], 0, 0
    for index, _, _ in recording.new[recording.stored : recording.stored + _STEP_TURNS]:
        if facets > _STEP_FACETS or size > _STEP_CHARACTERS:
            break
        message = event.messages[index]
        text = message.text
        if index in recording.shortened:
            text = await kept_out.left_of(draft, event.session, id_digest(message), text)
        turn = wire.Turn(
            space=event.space,
            id=_turn_id(id, index),
            session=event.session,
            agent=event.agent,
            zone=event.zone,
            role=message.role,
            speaker=message.speaker,
            text=text,
            at=message.at or event.at,
            meta=message.meta,
            replaces=recording.edits.get(index, []),
        )
        turns.append(turn)
        facets, size = facets + len(turn.meta) + len(turn.replaces), size + len(message.text)
    return turns


def note_stored(
    draft: Draft, recording: Recording, id: str, event: wire.Record, count: int
) -> None:
    """Put the turns that have just been stored in their thread."""
    for index, follows, before in recording.new[recording.stored : recording.stored + count]:
        turn = draft.turns[draft.ids[_turn_id(id, index)]]
        turn.follows, turn.before = follows, before
        turn.message_id = id_digest(event.messages[index])
        if index in recording.shortened:
            turn.digests.insert(0, digest(event.messages[index].text))
        list_by_message_id(draft, turn)
    recording.stored += count


def receipt(recording: Recording, id: str, event: wire.Record) -> wire.Recorded:
    masked = count_masks([event.messages[index] for index, _, _ in recording.new])
    turns = [_turn_id(id, index) for index, _, _ in recording.new]
    return wire.Recorded(
        id=id,
        turns=turns,
        left_out=recording.left_out,
        too_large=recording.too_large,
        masked=masked,
    )


def _turn_id(id: str, index: int) -> str:
    return f"{id}.{index}"


async def _without_padding(
    draft: Draft, hashes: Hasher, event: wire.Record, lines: list[Line]
) -> list[Line]:
    """A forgotten message is still itself when blanks are put around it."""
    bare = {
        index: hashes.words(event.session, message.role, digest(stripped))
        for index, message in enumerate(event.messages)
        if hashes.key and (stripped := message.text.strip()) != message.text
    }
    await draft.fetch(draft.forgotten.load(bare.values()))
    gone = {index: words for index, words in bare.items() if draft.forgotten.get(words)}
    return [line._replace(words=gone.get(index, line.words)) for index, line in enumerate(lines)]


async def _recognise(
    draft: Draft, hashes: Hasher, event: wire.Record, lines: list[Line]
) -> tuple[list[Known], Reading]:
    for reach in min(_FIRST_LOOK_BACK + 2 * len(lines), FURTHEST_BACK), FURTHEST_BACK:
        session, is_complete = await _read_session(draft, hashes, event, reach)
        earlier = [] if is_complete else await _named_earlier(draft, hashes, event, lines, session)
        session = sorted(earlier + session)
        reading = threads.read(session, lines, event.agent)
        # Otherwise what looks new may only be older than the part of the session that was read.
        has_no_edits = max(reading.known, default=0) == len(reading.known) - 1
        if is_complete or (not earlier and (len(lines) < SHORTEST_HISTORY or has_no_edits)):
            break
    return session, reading


async def _read_session(
    draft: Draft, hashes: Hasher, event: wire.Record, reach: int
) -> tuple[list[Known], bool]:
    """The messages among a session's last `reach` turns, and whether it has no earlier ones."""
    name = event.session
    gaps = forgotten.read_gaps(draft, hashes, name, reach)
    await draft.fetch(draft.sessions.load([name]), gaps)
    addresses, start = [], 0
    if session := draft.sessions.get(name):
        start = max(session.next_position - reach, 0)
        addresses = [turn_address(session.number, at) for at in range(start, session.next_position)]
    found = [
        Known(gap.address, gap.follows, gap.before, Line(gap.words, gap.speaker, gap.id))
        for gap in gaps.value
    ]
    found += await _read_messages(draft, hashes, event, addresses)
    return sorted(found)[-reach:], not start and len(found) < reach


async def _named_earlier(
    draft: Draft, hashes: Hasher, event: wire.Record, lines: list[Line], latest: list[Known]
) -> list[Known]:
    """The session's messages that have one of the call's ids, and are not among its latest."""
    seen = {0, *(each.line.id for each in latest)}
    ids = {
        id_digest(message)
        for message, line in zip(event.messages, lines, strict=True)
        if line.id not in seen
    }
    lists = [relations.wordings_of(event.session, id) for id in ids]
    found = await draft.get(relations.read_tails(draft.keys.relations, lists, _WORDINGS_REPLACED))
    addresses = [int.from_bytes(tail) for tails in found for tail in tails]
    return await _read_messages(draft, hashes, event, addresses) if addresses else []


async def _read_messages(
    draft: Draft, hashes: Hasher, event: wire.Record, addresses: list[int]
) -> list[Known]:
    name, found = event.session, []
    turns = await draft.find(draft.turns, addresses)
    as_sent = await digests_as_sent(draft, turns, event)
    corrections = [turn for turn in turns if turn.replaces is not None and not turn.message_id]
    sent = {digest(message.text) for message in event.messages} if corrections else set()
    # A correction is mostly made outside the chat, and must not come between a call and its retry.
    outside = {t.address for t in corrections if as_sent.get(t.address, t.digests[0]) not in sent}
    for turn in turns:
        if turn.is_message and turn.address not in outside:
            line = Line(
                hashes.words(name, turn.role, as_sent.get(turn.address, turn.digests[0])),
                hashes.speaker(name, turn.speaker),
                hashes.message_id(name, turn.message_id),
            )
            is_whole = len(turn.digests) == 1
            found.append(Known(turn.address, turn.follows, turn.before, line, turn.agent, is_whole))
    return found


async def _edits(
    draft: Draft, event: wire.Record, reworded: dict[int, list[int]]
) -> dict[int, list[str]]:
    """The turns that each edit replaces: several, so that forgetting one revives no older one."""
    if not draft.state.stamp.holds_corrections:
        return {}
    await draft.fetch(draft.turns.load(address for each in reworded.values() for address in each))
    edits = {}
    for index, addresses in reworded.items():
        message = event.messages[index]
        if message.role != "user":
            continue  # An answer may arrive in parts that share an id.
        own = [
            turn.id
            for turn in draft.turns.found(addresses)
            if turn.agent == event.agent and has_same_author(turn, message)
        ]
        if own:
            edits[index] = own[-_WORDINGS_REPLACED:]
    return edits


def _forgotten_elsewhere(
    draft: Draft, session: list[Known], lines: list[Line], unknown: set[int]
) -> set[int]:
    """Forgotten messages that line up with nothing, as when one is sent alone.

    The words were said anew only if the history has more copies of them than were forgotten, or
    if the message has an id and each of those had another.
    """
    gone_ids = defaultdict(list)
    for each in session:
        if not each.is_whole:
            gone_ids[each.line.words].append(each.line.id)
    blocked = set()
    copies: Counter[tuple[int, int]] = Counter()
    for index, line in enumerate(lines):
        said = line.words, line.speaker
        copies[said] += 1
        if index in unknown:
            by_speaker = draft.forgotten.get(line.words) or {}
            ids = gone_ids[line.words]
            if line.id and len(ids) >= sum(by_speaker.values()) and {0, line.id}.isdisjoint(ids):
                continue
            speakers = (0, line.speaker) if line.speaker else by_speaker
            if copies[said] <= sum(by_speaker.get(speaker, 0) for speaker in speakers):
                blocked.add(index)
    return blocked
