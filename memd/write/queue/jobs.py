"""Doing the first jobs of a space's queue, as many as make one bounded step."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from memd import wire
from memd.credentials.masking import count_masks
from memd.errors import no_such_note
from memd.inference.models import Models
from memd.llm.annotate import annotate
from memd.notes.derive import derive
from memd.notes.outdated import sync_outdated
from memd.notes.pieces import STEP_CHARACTERS, Piece, find_spans, pieces_of
from memd.notes.refresh import refresh_notes
from memd.store.draft import Draft
from memd.store.ids import note_id, parse_note_id
from memd.store.records import work
from memd.store.records.notes import Rating
from memd.store.records.turns import TurnRecord
from memd.store.times import micros
from memd.write import correct
from memd.write.forget.erase import strip

STEP_PIECES = 32
MOST_JOBS = 3 * STEP_PIECES

_RATINGS_KEPT = 200


class Batch(NamedTuple):
    jobs: Sequence[work.Job]
    done: int
    """How many of the jobs it finishes."""
    unfinished: work.Job | None
    """What is left of the next, if it begins that."""
    pieces: list[Piece]
    """Those to make notes of."""
    spans: list[tuple[TurnRecord, int, int]]
    """Ranges of pieces that move between the current and the past."""
    stops: dict[int, int]
    """For each `Replace`, by its index, the piece before which it stops."""
    is_full: bool


async def choose_batch(draft: Draft, jobs: Sequence[work.Job]) -> Batch:
    draft.is_rebuilding = _rebuilds(jobs[0])
    return await _fill(draft, await _strip_former_generation(draft, await _load(draft, jobs)))


async def texts_after(draft: Draft, batch: Batch) -> list[str]:
    """What the next batch will embed. Nothing if later events or a reindex may still change it."""
    if not batch.is_full or draft.is_rebuilding or batch.done == draft.queue_length:
        return []
    scratch = await draft.reopen()
    jobs = await scratch.get(scratch.read_queue(MOST_JOBS, batch.done))
    jobs[0] = batch.unfinished or jobs[0]
    if _rebuilds(jobs[0]):
        return []
    following = await _fill(scratch, await _load(scratch, jobs))
    return [piece.text for piece in following.pieces] if following.is_full else []


async def _fill(draft: Draft, jobs: Sequence[work.Job]) -> Batch:
    pieces: list[Piece] = []
    spans: list[tuple[TurnRecord, int, int]] = []
    done, room = 0, STEP_PIECES
    unfinished: work.Job | None = None
    stops: dict[int, int] = {}
    for job in _until_notes_follow_corrections(jobs):
        if isinstance(job, work.Replace) and (turn := _living(draft, job.turn)):
            if room <= 0:
                break
            stops[done] = stop = min(job.piece + room, turn.pieces)
            room -= max(stop - job.piece, 1)
            if stop < turn.pieces:
                unfinished = replace(job, piece=stop)
                break
        elif isinstance(job, work.Review):
            if room <= 0:
                break
            room -= len(job.notes)
        elif isinstance(job, work.Derive | work.SyncOutdated) and (
            turn := _living(draft, job.turn)
        ):
            if room <= 0:
                break
            if isinstance(job, work.Derive):
                await find_spans(turn, draft.bodies[turn.address])
            # Moving to or from the past both removes and adds each posting.
            weight = turn.weight * (2 if isinstance(job, work.SyncOutdated) else 1)
            stop = job.piece + ceil(room / weight)
            if isinstance(job, work.Derive):
                pieces += pieces_of(draft.name, turn, draft.bodies[turn.address], job.piece, stop)
                if job.piece == 0:
                    turn.generation = draft.state.embedding.generation
            else:
                spans.append((turn, job.piece, min(stop, turn.pieces)))
            room -= (turn.pieces - job.piece) * weight
            if stop < turn.pieces:
                unfinished = replace(job, piece=stop)
                break
        elif isinstance(job, work.Annotate):
            if room < STEP_PIECES:
                break
            room = 0
        done += 1
    return Batch(jobs, done, unfinished, pieces, spans, stops, is_full=room <= 0)


async def do_batch(draft: Draft, batch: Batch, models: Models) -> None:
    await derive(draft, batch.pieces, models)
    for span in batch.spans:
        await sync_outdated(draft, *span)
    for index, job in enumerate(batch.jobs[: batch.done + (batch.done in batch.stops)]):
        if isinstance(job, work.Derive):
            await correct.review_replaced(draft, None, draft.turns.found([job.turn]))
            if job.entry is not None:
                draft.derived.append(job.entry)
        elif isinstance(job, work.Replace) and index in batch.stops:
            await correct.replace_pieces(draft, job, batch.stops[index])
        elif isinstance(job, work.Review):
            await correct.review(draft, job)
        elif isinstance(job, work.Confirm):
            draft.reply(job.reply_to, await _confirmation(draft, job))
        elif isinstance(job, work.Rate):
            draft.reply(job.event.reply_to, await _rate(draft, job))
        elif isinstance(job, work.Annotate):
            await annotate(draft, job.annotation, models)


def _until_notes_follow_corrections(jobs: Sequence[work.Job]) -> Iterator[work.Job]:
    """A batch makes its notes first, and a correction must not find one that came after it."""
    has_corrected = False
    for job in jobs:
        if has_corrected and isinstance(job, work.Derive):
            return
        has_corrected |= isinstance(job, work.Review)
        yield job


def _rebuilds(job: work.Job) -> bool:
    return isinstance(job, work.Derive) and job.entry is None


async def _strip_former_generation(draft: Draft, jobs: Sequence[work.Job]) -> Sequence[work.Job]:
    """Remove what was made of these turns before a reindex. Returns the jobs that can go ahead."""
    former = {
        turn.address: (index, turn)
        for index, job in enumerate(jobs)
        if isinstance(job, work.Derive) and not job.piece and (turn := _living(draft, job.turn))
        if turn.pieces and turn.generation != draft.state.embedding.generation
    }
    if not former:
        return jobs
    for turn in await strip(draft, [turn for _, turn in former.values()]):
        del former[turn.address]
        # Once a forget has cut a turn, a new split could join pieces that were apart, and new
        # labels could miss that a text was pasted.
        if len(turn.digests) == 1:
            body = draft.bodies[turn.address]
            # A mark or a rating belongs to a note's words, which a new split could divide.
            if not await _is_spoken_of(draft, turn):
                body.spans = None
            if draft.state.reindex.former:
                body.labels = {}
    return jobs[: min((index for index, _ in former.values()), default=len(jobs))]


async def _is_spoken_of(draft: Draft, turn: TurnRecord) -> bool:
    numbers = [piece.note for piece in pieces_of(draft.name, turn, draft.bodies[turn.address])]
    await draft.fetch(draft.corrections.load(numbers), draft.feedback.load(numbers))
    return bool(draft.corrections.found(numbers) or draft.feedback.found(numbers))


async def _load(draft: Draft, jobs: Sequence[work.Job]) -> Sequence[work.Job]:
    """The first jobs that are of one sort and whose texts fit in a step, with those loaded."""
    rebuilds = _rebuilds(jobs[0])
    jobs = list(takewhile(lambda job: _rebuilds(job) == rebuilds, jobs))
    turns = [
        job.turn for job in jobs if not isinstance(job, work.Rate | work.Annotate | work.Review)
    ]
    await draft.fetch(draft.turns.load(turns))
    sizes: dict[int, int] = {}
    for count, job in enumerate(jobs):
        if isinstance(job, work.Derive | work.Confirm) and job.turn not in sizes:
            if sum(sizes.values()) > STEP_CHARACTERS:
                jobs = jobs[:count]
                break
            if turn := draft.turns.get(job.turn):
                sizes[job.turn] = turn.size
    await draft.fetch(draft.bodies.load(sizes))
    return jobs


def _living(draft: Draft, address: int) -> TurnRecord | None:
    turn = draft.turns.get(address)
    return None if turn is None or turn.has_expired(draft.now) else turn


async def _confirmation(draft: Draft, job: work.Confirm) -> wire.Stored | wire.Error:
    turn = _living(draft, job.turn)
    if turn and turn.failed:
        message = "the turn is stored, but no notes could be made of it; see `memd dead`"
        return wire.Error(id=job.id, code="failed", message=message)
    pieces = pieces_of(draft.name, turn, draft.bodies[job.turn]) if turn else []
    notes = dict.fromkeys(note_id(piece.note) for piece in pieces)
    missing = await correct.missing(draft, turn, job.replaces)
    masked = count_masks(turn.as_event(draft.name, draft.bodies[job.turn].text)) if turn else 0
    return wire.Stored(
        id=job.id, notes=list(notes), duplicate=job.duplicate, missing=missing, masked=masked
    )


async def _rate(draft: Draft, job: work.Rate) -> wire.Done | wire.Error:
    id, number = job.event.id or job.entry, parse_note_id(job.event.note) or 0
    set_aside = draft.read_set_aside([number], 1)
    await draft.fetch(draft.notes.load([number]), draft.feedback.load([number]), set_aside)
    made = [note.number for note in draft.notes.found([number])]
    if not (made or set_aside.value[0]):
        return wire.Error.of(no_such_note(draft.name), id)
    ratings = draft.feedback.get(number) or []
    if all(rating.id != id for rating in ratings):
        at = min(micros(job.event.at), job.published) if job.event.at else job.published
        rating = Rating(id, job.event.useful, at)
        draft.feedback[number] = [*ratings, rating][-_RATINGS_KEPT:]
        await refresh_notes(draft, made)
    return wire.Done(id=id)
