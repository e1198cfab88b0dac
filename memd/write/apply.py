"""Applying a space's events in entry order. No model is needed, so an outage of one stops none."""

from memd import wire
from memd.config import Settings
from memd.errors import NeedsOperator
from memd.inference.models import Models
from memd.llm import agenda, annotate
from memd.store import dead, forgotten
from memd.store.draft import Draft
from memd.store.ids import digest
from memd.store.imported import is_document
from memd.store.records import work
from memd.store.records.turns import TurnRecord
from memd.store.times import SECOND, micros
from memd.write import aside, correct, kept_out, refused, turns
from memd.write.forget.targets import forget
from memd.write.history import record
from memd.write.history.unmasked import is_same_when_masked
from memd.write.language import count_turn
from memd.write.reindex import start_reindex
from memd.write.upgrade.gate import refuse_if_too_new

_MOST_EVENTS = 128
_MOST_FACETS = 500


async def apply(draft: Draft, settings: Settings, models: Models) -> bool:
    """Apply the first events of the inbox, or take one step of a forget, a record or a reindex.

    False if nothing can be done until the reader has finished with those events.
    """
    is_under_way = draft.state.forget.event or draft.state.history.recording
    arrivals = await draft.get(draft.read_inbox(1 if is_under_way else _MOST_EVENTS))
    first = arrivals[0]
    if isinstance(first.event, wire.Forget):
        if not draft.state.forget.event and await _is_in_stream(draft, first.entry):
            return False
        done = int(await forget(draft, first.entry, first.event))
    elif isinstance(first.event, wire.Reindex):
        done = int(await start_reindex(draft, first.entry, first.event, models))
    elif isinstance(first.event, wire.Record):
        done = int(await _record(draft, first, first.event, settings))
    else:
        run = _first_run(arrivals)
        embedder = models.name_for(draft.state.embedding.embedder)
        await _apply_run(draft, run, settings, draft.disagreement(embedder))
        done = len(run)
    draft.finish_arrivals(done)
    return True


async def _is_in_stream(draft: Draft, entry: str) -> bool:
    """If so its reader may have died, and left there the very words that are to be forgotten."""
    return bool(await draft.store.redis.call("XRANGE", draft.store.keys.events, entry, entry))


async def _record(
    draft: Draft, arrival: work.Arrival, event: wire.Record, settings: Settings
) -> bool:
    """Take one step. True when every new message is stored and the reply is on its way."""
    id = event.id or arrival.entry
    recording = draft.state.history.recording or await record.begin(draft, id, event)
    if isinstance(recording, wire.Error):
        draft.reply(event.reply_to, recording)
        return True
    new = await record.next_turns(draft, recording, id, event)
    run = [work.Arrival(arrival.entry, arrival.published, turn) for turn in new]
    await _apply_run(draft, run, settings, None)
    record.note_stored(draft, recording, id, event, len(new))
    is_done = recording.stored == len(recording.new)
    draft.state.history.recording = None if is_done else recording
    if is_done:
        draft.reply(event.reply_to, record.receipt(recording, id, event))
    return is_done


def _first_run(arrivals: list[work.Arrival]) -> list[work.Arrival]:
    """The first events that one commit can hold."""
    facets = 0
    for count, arrival in enumerate(arrivals):
        event = arrival.event
        if isinstance(event, wire.Forget | wire.Record | wire.Reindex) or facets > _MOST_FACETS:
            return arrivals[:count]
        if isinstance(event, wire.Turn):
            facets += len(event.tags) + len(event.meta) + len(event.replaces)
        elif isinstance(event, wire.Mark):
            facets += _MOST_FACETS // correct.STEP_NOTES
        elif isinstance(event, wire.Fingerprints):
            facets += len(event.values)
        elif isinstance(event, wire.Annotation):
            facets += len(event.sources)
    return arrivals


async def _apply_run(
    draft: Draft, arrivals: list[work.Arrival], settings: Settings, disagreement: str | None
) -> None:
    for arrival in arrivals:
        arrival.event = refuse_if_too_new(draft, arrival.event)
        if isinstance(turn := arrival.event, wire.Turn):
            turn.id = turn.id or arrival.entry
            turn.ttl = turn.ttl or settings.retention or None
    published = [a.event for a in arrivals if isinstance(a.event, wire.Turn)]
    await turns.prepare(draft, published)
    await kept_out.prepare(draft, published)
    guarded = [turn for turn in published if turn.unless_forgotten]
    gone = await forgotten.load_turns(draft, map(_identity, guarded))
    gone.update(map(_identity, await forgotten.load_edited(draft, guarded)))

    windows: dict[str, None] = {}
    for arrival in arrivals:
        match event := arrival.event:
            case wire.Turn() if _is_gone(draft, event, gone):
                await kept_out.take_over_cuts(draft, event)
                _leave_out(draft, event)
            case wire.Turn():
                if await _apply_turn(draft, arrival, event, disagreement):
                    windows[event.session] = None
                    agenda.await_lapse(draft, event, settings.window_ttl * SECOND)
            case wire.End():
                draft.write(("UNLINK", draft.keys.window(event.session)))
                draft.reply(event.reply_to, wire.Done(id=event.id or arrival.entry))
                if draft.state.llm.is_on:
                    await annotate.end_session(draft, event.session)
            case wire.Annotation():
                draft.reply(event.reply_to, await annotate.restore(draft, arrival.entry, event))
            case wire.Fingerprints():
                values = await forgotten.recognise(draft, event.values)
                id = event.id or arrival.entry
                draft.reply(event.reply_to, wire.Recognised(id=id, values=values))
            case wire.Mark():
                await correct.mark(draft, arrival, event)
            case wire.Feedback():
                draft.enqueue(work.Rate(arrival.entry, arrival.published, event))
            case work.Rejected():
                refused.bury(draft, arrival, event, settings.retention)
                draft.outgoing.scrub |= refused.is_record(event.fields)
    for window in map(draft.keys.window, windows):
        draft.write(
            ("ZREMRANGEBYRANK", window, 0, -settings.window_turns - 1),
            ("EXPIRE", window, settings.window_ttl),
        )


def _identity(turn: wire.Turn) -> tuple[str, int]:
    return forgotten.known_as(turn), digest(turn.text)


def _is_gone(draft: Draft, turn: wire.Turn, gone: set[tuple[str, int]]) -> bool:
    """Whether it has expired, or was forgotten and not published again on purpose since."""
    if turn.expires and micros(turn.expires) <= draft.now:
        return True
    if not turn.unless_forgotten:
        return False
    name, text = _identity(turn)
    address = draft.ids.get(turn.id or "")
    return (name, text) in gone and (address is None or text not in draft.turns[address].digests)


def _leave_out(draft: Draft, turn: wire.Turn) -> None:
    draft.outgoing.scrub = True
    draft.reply(turn.reply_to, wire.Stored(id=turn.id or "", notes=[], left_out=True))


async def _has_text(draft: Draft, turn: TurnRecord, text: str) -> bool:
    return digest(text) in turn.digests or await is_same_when_masked(draft, turn, text)


async def _apply_turn(
    draft: Draft, arrival: work.Arrival, event: wire.Turn, disagreement: str | None
) -> bool:
    """Store a turn and queue its work. False if its id was taken, or all its words forgotten."""
    id, entry = event.id or arrival.entry, arrival.entry
    address = draft.ids.get(id)
    if address is None:
        text = await kept_out.text_to_store(draft, event)
        if text != event.text and not text.strip():
            _leave_out(draft, event)
            return False
        if is_document(event) and not event.unless_forgotten:
            await forgotten.let_in(draft, event)
        turn, outdated = turns.add(draft, id, event, arrival.published, text)
        if turn.notes:
            count_turn(draft.state.language, turn, text)
            draft.enqueue(work.Derive(entry, turn.address))
            agenda.await_reading(draft, turn)
        if event.replaces:
            await correct.name_replaced(draft, entry, turn, event.replaces)
        if outdated:
            draft.enqueue(work.SyncOutdated(entry, outdated.address))
    elif not await _has_text(draft, turn := draft.turns[address], event.text):
        reason = "`id` is taken by a turn with other text"
        conflict = work.Rejected(turns.as_fields(event), "conflict", reason, event.reply_to)
        refused.bury(draft, arrival, conflict, event.ttl or 0)
        return False
    elif turn.failed:
        await dead.drop_under(draft, "id", [id])
        await aside.queue_again(draft, entry, turn)
    # The words that a forget cut out of it have just passed through Redis's files again.
    draft.outgoing.scrub |= len(turn.digests) > 1

    if event.reply_to and disagreement:
        message = f"the turn is stored but not recallable: {disagreement}"
        draft.reply(event.reply_to, wire.Error.of(NeedsOperator(message), id))
    elif event.reply_to:
        is_duplicate = address is not None
        draft.enqueue(
            work.Confirm(entry, turn.address, id, event.reply_to, is_duplicate, event.replaces)
        )
    return address is None
