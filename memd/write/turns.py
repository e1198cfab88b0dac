"""Adding and removing turns: the truth from which everything else is derived."""

from collections.abc import Sequence
from datetime import timedelta

import msgspec

from memd import wire
from memd.store import dead, forgotten
from memd.store.addresses import CLOCK_SLACK, MAX_POSITION, turn_address
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.indexes import postings, relations
from memd.store.reads import number_field
from memd.store.records.turns import Body, Session, TurnRecord
from memd.store.space import timeline_member
from memd.store.times import SECOND, micros, moment
from memd.wire.zones import in_zone
from memd.write.history.unmasked import keep_masked_digests
from memd.write.sessions import add_to_session, remove_from_sessions


async def prepare(draft: Draft, events: Sequence[wire.Turn]) -> None:
    """Load all that adding these turns will look at."""
    ids = [event.id for event in events if event.id]
    keys = [event.key for event in events if event.key]
    sessions = draft.sessions.load(event.session for event in events)
    await draft.fetch(draft.ids.load(ids), draft.current.load(keys), sessions)
    await draft.fetch(draft.turns.load(draft.ids.found(ids) + draft.current.found(keys)))


def add(
    draft: Draft, id: str, event: wire.Turn, published: int, text: str
) -> tuple[TurnRecord, TurnRecord | None]:
    """Store a turn, with what is left of its text once forgotten words are cut.

    Also returns the version of its key that it makes outdated, if any.
    """
    draft.state.issued.serial += 1
    offset = in_zone(event.at or moment(published), event.zone).utcoffset()
    turn = TurnRecord(
        address=_next_address(draft, event.session),
        serial=draft.state.issued.serial,
        id=id,
        at=micros(event.at) if event.at else _present(draft, event.key, published),
        utc_offset=offset // timedelta(minutes=1) if offset else 0,
        session=event.session,
        speaker=event.speaker,
        role=event.role,
        agent=event.agent,
        tags=event.tags,
        meta=msgspec.json.encode(event.meta) if event.meta else b"",
        key=event.key,
        pin=event.pin,
        notes=event.role != "system" if event.notes is None else event.notes,
        ttl=event.ttl,
        expires=_deadline(event, published),
        digests=[digest(each) for each in dict.fromkeys([event.text, text])],
        size=len(text),
        kind=event.kind,
        source=event.source,
        pasted=event.pasted,
        message_id=int(event.message_hash or "0", 16),
    )
    outdated = _add_version(draft, turn, turn.key) if turn.key else None

    keys, member = draft.keys, timeline_member(turn)
    # A turn dated far ahead would stay its window's newest for ever.
    in_window = turn.at if turn.at <= published + CLOCK_SLACK else published
    draft.turns[turn.address] = turn
    draft.bodies[turn.address] = Body(text)
    draft.ids[id] = turn.address
    draft.state.size.turns += 1
    add_to_session(draft, turn)
    postings.edit_facets(draft.facets, turn, postings.facets_of(turn), add=True)
    draft.write(
        ("ZADD", keys.timeline, turn.at, member),
        ("ZADD", keys.window(turn.session), in_window, member),
    )
    if turn.speaker:
        draft.write(("ZINCRBY", keys.speakers, 1, turn.speaker))
    if turn.expires is not None:
        draft.write(("ZADD", keys.expiry, turn.expires, number_field(turn.address)))
    return turn, outdated


async def remove(draft: Draft, turns: Sequence[TurnRecord]) -> list[TurnRecord]:
    """Remove turns that have no occurrences left. Returns the versions that are current again."""
    if not turns:
        return []
    keys = draft.keys
    await draft.fetch(draft.sessions.load(turn.session for turn in turns))
    await remove_from_sessions(draft, turns)
    forget = draft.state.forget.event
    keeps_out = forget is None or forget.keep_out
    kept_out = [turn for turn in turns if keeps_out or turn.has_expired(draft.now)]
    await keep_masked_digests(draft, kept_out)
    await forgotten.remember(draft, kept_out)
    for turn in turns:
        del draft.turns[turn.address], draft.bodies[turn.address], draft.ids[turn.id]
        session = draft.sessions[turn.session]
        session.turns -= 1
        if not session.turns:
            del draft.sessions[turn.session]
        # What waited for an LLM still does after the stage is turned off.
        draft.write(("ZREM", keys.unread, number_field(turn.address)))
        if not session.turns:
            draft.write(("ZREM", keys.unsummarised, turn.session))
        postings.edit_facets(draft.facets, turn, postings.facets_of(turn), add=False)
        draft.write(
            ("ZREM", keys.timeline, timeline_member(turn)),
            ("ZREM", keys.window(turn.session), timeline_member(turn)),
        )
        if turn.speaker:
            draft.write(("ZINCRBY", keys.speakers, -1, turn.speaker))
        if turn.expires is not None:
            draft.write(("ZREM", keys.expiry, number_field(turn.address)))
    draft.write(("ZREMRANGEBYSCORE", keys.speakers, "-inf", 0))
    draft.state.size.turns -= len(turns)
    if not draft.state.size.turns:
        # A reindex keeps a note's feedback while it makes the note again, which may never happen.
        draft.write(("UNLINK", keys.feedback))
    draft.outgoing.scrub = True
    await dead.drop_under(draft, "id", [turn.id for turn in turns])
    return await _remove_versions(draft, turns)


def as_fields(event: wire.Event) -> list[bytes]:
    """An event as a stream entry, for a dead letter."""
    return [part.encode() if isinstance(part, str) else part for part in wire.to_entry(event)]


def _present(draft: Draft, key: str | None, published: int) -> int:
    """The time of a turn that gives none. It follows its key's version even from a fast clock."""
    if key is None or (address := draft.current.get(key)) is None:
        return published
    current = draft.turns[address]
    is_far_ahead = current.at > draft.now + CLOCK_SLACK
    return max(published, (current.displaced_at or 0) if is_far_ahead else current.at)


def _deadline(event: wire.Turn, published: int) -> int | None:
    deadlines = [published + int(event.ttl * SECOND)] if event.ttl else []
    return min([*deadlines, micros(event.expires)] if event.expires else deadlines, default=None)


def _next_address(draft: Draft, name: str) -> int:
    session = draft.sessions.get(name)
    if session is None or session.next_position > MAX_POSITION:
        draft.state.issued.session += 1
        session = Session(draft.state.issued.session, turns=session.turns if session else 0)
        draft.sessions[name] = session
    session.next_position += 1
    session.turns += 1
    return turn_address(session.number, session.next_position - 1)


def _add_version(draft: Draft, turn: TurnRecord, key: str) -> TurnRecord | None:
    draft.relate(_version(turn, key))
    address = draft.current.get(key)
    current = None if address is None else draft.turns[address]
    if current and not _follows(turn, current, draft.now + CLOCK_SLACK):
        turn.outdated = True
        return None
    if current and turn.at > draft.now + CLOCK_SLACK:
        is_ahead = current.at > draft.now + CLOCK_SLACK
        turn.displaced_at = current.displaced_at if is_ahead else current.at
    draft.current[key] = turn.address
    if current:
        _set_outdated(draft, current, True)
    return current


def _follows(turn: TurnRecord, current: TurnRecord, horizon: int) -> bool:
    """Whether a new turn is a later version than the current one.

    A time past the horizon is a mistake. Such a version gives way to any update, unless that is
    older than the version before it.
    """
    if turn.at <= horizon < current.at:
        return current.displaced_at is None or turn.at >= current.displaced_at
    return turn.order > current.order


async def _remove_versions(draft: Draft, turns: Sequence[TurnRecord]) -> list[TurnRecord]:
    for turn in turns:
        if turn.key:
            draft.unrelate(_version(turn, turn.key))
    vacant = [turn.key for turn in turns if turn.key and not turn.outdated]
    prefixes = [relations.versions_of(digest(key)) for key in vacant]
    # The latest version left, unless it is dated far ahead and an ordinary one came after it.
    latest, ordinary = (
        relations.read_places(draft.keys.relations, prefixes, len(turns) + 1, until)
        for until in (None, draft.now + CLOCK_SLACK)
    )
    await draft.fetch(latest, ordinary)
    removed = {turn.address for turn in turns}
    heirs = {}
    for key, *lists in zip(vacant, latest.value, ordinary.value, strict=True):
        del draft.current[key]
        left = [[place for place in places if place.address not in removed] for places in lists]
        if firsts := [places[0] for places in left if places]:
            draft.current[key] = heirs[key] = max(firsts, key=lambda place: place.serial).address
    for heir in (restored := await draft.find(draft.turns, heirs.values())):
        _set_outdated(draft, heir, False)
    return restored


def _set_outdated(draft: Draft, turn: TurnRecord, outdated: bool) -> None:
    turn.outdated = outdated
    if turn.pin:
        postings.edit_facets(draft.facets, turn, [postings.pin_facet(past=not outdated)], add=False)
        postings.edit_facets(draft.facets, turn, [postings.pin_facet(past=outdated)], add=True)


def _version(turn: TurnRecord, key: str) -> bytes:
    place = relations.Place(turn.at, turn.serial, turn.address)
    return relations.versions_of(digest(key)) + place.packed()
