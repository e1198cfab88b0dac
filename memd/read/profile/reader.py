"""From a space's lists to the lines of its profile, best first.

The lists and their rows are left to the space's next round trips, which a recall makes anyway. So
the profile usually adds one, for the notes that it shows.
"""

from collections.abc import Container, Sequence

import numpy as np
from msgspec.structs import replace

from memd import wire
from memd.facts.profile import FIRM, LASTING, grades_as, is_speech
from memd.facts.verdicts import kind_mark
from memd.inference.embedder import Embedded
from memd.inference.kinds.bearing import towards_constraints
from memd.read.present.load import Hit, Loaded, hits_of, load
from memd.read.present.profile import Profile, ProfileLine
from memd.read.present.show import as_line
from memd.read.profile.order import PROBABLY_CHANGED, adjustments, precedence, precedence_in_note
from memd.read.profile.written import written_lines
from memd.read.scope import Scope
from memd.store.addresses import turn_of
from memd.store.ids import note_id, speaker_digest
from memd.store.indexes import profile as lists
from memd.store.reads import Read
from memd.store.records.labels import Label, kind_code, kind_codes
from memd.store.records.rows import Rows
from memd.store.space import Space
from memd.wire.messages import PROFILE_TOKENS

_WEIGHED = 200
"""Of each list, how many of the best notes are weighed, unless the room could hold more."""
_LISTED = 2000
_FROM_SEARCH = 30
_DATED_IN_FULL = 5
"""A search's best notes may answer a question about time, so their lines show the day."""
_SHORT_LINE_TOKENS = 12
_REPEATS_READ = 32
_LASTING_CODES = list(map(kind_code, LASTING))
_FIRM_CODES = list(map(kind_code, FIRM))


class ProfileReader:
    """Make it early, so that its first reads can share the round trips of others."""

    def __init__(self, space: Space, request: wire.Recall | wire.GetProfile, room: int) -> None:
        self._space, self._speaker, self._room = space, request.speaker, room
        self._limit = min(max(_WEIGHED, room // _SHORT_LINE_TOKENS), _LISTED)
        self._lists: list[lists.Entries] = []
        self._grades: dict[int, int] = {}
        self._changed: set[int] = set()
        self._first_rows = space.read_rows([])
        names = [lists.FIRM, lists.SOFT, *([lists.PAST] if request.as_of else [])] if room else []
        entries = lists.read(space.keys.relations, names, speaker_digest(self._speaker), _LISTED)
        space.defer(Read(entries.commands, lambda replies: self._begin(entries.parse(replies))))

    def _begin(self, found: list[lists.Entries]) -> None:
        """Put each list best first, and ask for the rows at their heads."""
        self._lists = [
            each[np.argsort(-precedence(each["grade"]), kind="stable")] for each in found
        ]
        self._first_rows = self._read_rows([each[: self._limit] for each in self._lists])
        self._space.defer(self._first_rows)

    async def read(
        self,
        scope: Scope,
        speakers: Sequence[str],
        query: Embedded | None = None,
        found: Rows | None = None,
        *,
        known: Container[str] = (),
        as_notes: bool = False,
    ) -> tuple[Profile, dict[str, Loaded]]:
        """The lines, and their notes by id. With `as_notes`, those have all that a reply shows.

        `found` is what a search for the query gave, best first. `known` has the ids of turns that
        the caller's prompt holds already.
        """
        if not (added := self._choose(await self._candidates(scope, found), query)):
            return Profile(), {}
        hits = list(added)
        best_found = [] if found is None else found["note"][:_DATED_IN_FULL].tolist()
        items = await load(scope, hits, len(hits) if as_notes else 0)
        written = await written_lines(scope, items)
        weighed = []
        for item in items:
            if item.outdated or self._speaker not in (None, item.turn.speaker):
                continue
            if (line := written.get(item.address)) and item.turn.id not in known:
                [place] = precedence(np.array([lists.grade(line.is_firm, 1)], np.uint8)).tolist()
                weighed.append((place + added[item.hit], item, line))
                continue
            item, own = await _own_occurrence(scope, item)
            if not own or item.turn.id in known:
                continue
            grades = np.frombuffer(own, np.uint8)
            places = (precedence_in_note(grades) + added[item.hit]).tolist()
            is_found, is_changed = item.hit.note in best_found, item.hit.note in self._changed
            sentences = zip(
                item.occurrence.labels, own, lists.are_firm(grades).tolist(), places, strict=True
            )
            weighed += [
                (place, item, _as_line(item, label, is_firm, is_found, is_changed))
                for label, grade, is_firm, place in sentences
                if grade
            ]
        weighed.sort(key=lambda each: -each[0])
        lines = [line for _, _, line in weighed]
        notes = {note_id(item.hit.note): item for _, item, _ in weighed}
        return Profile(lines, self._room, len(speakers) > 1 and self._speaker is None), notes

    async def _candidates(self, scope: Scope, found: Rows | None) -> Rows:
        """The best of each list that are in scope, reading on where a filter refuses many."""
        await self._space.fetch()
        rows = await self._in_scope(scope, self._first_rows.value)
        for each in self._lists:
            rest = each[self._limit :]
            may = scope.admits(rest["address"].astype(np.uint64)) & scope.in_time(lists.times(rest))
            rest = rest[may | rest["repeated"]]
            kept = int(np.isin(each["address"][: self._limit], rows["address"]).sum())
            while len(rest) and kept < self._limit // 2:
                page, rest = rest[: self._limit], rest[self._limit :]
                more = await self._in_scope(scope, await self._space.get(self._read_rows([page])))
                rows, kept = rows.join(more), kept + len(more)
        if found is not None and any(len(each) > self._limit for each in self._lists):
            rows = rows.join(self._overlooked(found, rows))
        return rows

    def _read_rows(self, pages: Sequence[lists.Entries]) -> Read[Rows]:
        grades = {a: grade for page in pages for a, grade in page[["address", "grade"]].tolist()}
        self._grades |= grades
        return self._space.read_rows(list(grades))

    def _choose(self, rows: Rows, query: Embedded | None) -> dict[Hit, float]:
        """The notes to load, with what each adds to the precedence of its sentences."""
        if not len(rows):
            return {}
        grades = np.array([self._grades[address] for address in rows["address"].tolist()], np.uint8)
        request = None
        if query and query.readable[0] >= 0.5:
            request = towards_constraints(query.vectors[0], self._space.state.embedding.embedder)
        added, changed = adjustments(rows, lists.are_firm(grades), request, self._space.now)
        # What somebody has given or marked is not doubted.
        is_changed = (changed >= PROBABLY_CHANGED) & (lists.worths(grades) < 1)
        self._changed = set(rows["note"][is_changed].tolist())
        count = self._room // _SHORT_LINE_TOKENS + 8
        best = np.argsort(-precedence(grades) - added, kind="stable")[:count]
        return dict(zip(hits_of(rows.columns[best]), added[best].tolist(), strict=True))

    async def _in_scope(self, scope: Scope, rows: Rows) -> Rows:
        """Where a note's latest occurrence is out of scope, an earlier one takes its place."""
        space, allowed = self._space, await scope.allows(rows)
        refused = rows.take(~allowed & (rows["repeats"] > 1))
        if not len(refused):
            return rows.take(allowed)
        read = space.read_repeats(refused["note"].tolist(), _REPEATS_READ, scope.until)
        held = await scope.holds(await space.get(read))
        grades = {
            places[0].address: self._grades[address]
            for address, places in zip(refused["address"].tolist(), held, strict=True)
            if places
        }
        self._grades |= grades
        earlier = await space.get(space.read_rows(list(grades)))
        return rows.take(allowed).join(earlier.take(await scope.allows(earlier)))

    def _overlooked(self, found: Rows, listed: Rows) -> Rows:
        """The best of a search's lasting notes, of those too far down the lists to be read."""
        is_new = ~np.isin(found["note"], listed["note"]) & (found["superseded_at"] == 0)
        is_new &= np.isin(kind_codes(found["traits"]), _LASTING_CODES)
        if self._speaker:
            is_new &= found["speaker"] == speaker_digest(self._speaker)
        rows = found.take(np.flatnonzero(is_new)[:_FROM_SEARCH])
        are_firm = np.isin(kind_codes(rows["traits"]), _FIRM_CODES).tolist()
        for address, is_firm in zip(rows["address"].tolist(), are_firm, strict=True):
            self._grades[address] = lists.grade(is_firm, lists.LIKELY)
        return rows


async def _own_occurrence(scope: Scope, item: Loaded) -> tuple[Loaded, bytes]:
    """A note that was last pasted, or found in a document, may have been said before.

    Returns the occurrence to show, and the grades of its sentences.
    """
    space, hit = scope.space, item.hit
    mark = kind_mark(space.corrections_of(hit.note), scope.as_of)
    # An LLM's kind says nothing of the pasted sentences, which it was not shown.
    if mark and mark.kind and not (mark.annotation and mark.kind in LASTING):
        return item, bytes(grades_as(mark.kind, item.occurrence))
    if item.occurrence.grades or item.turn.kind or not hit.is_repeated:
        return item, item.occurrence.grades
    read = space.read_repeats([hit.note], _REPEATS_READ, scope.until)
    [places] = await scope.holds(await space.get(read))
    addresses = [place.address for place in places]
    await space.fetch(space.turns.load(map(turn_of, addresses)), space.occurrences.load(addresses))
    for address in addresses:
        turn, occurrence = space.turns.get(turn_of(address)), space.occurrences.get(address)
        if turn and occurrence and occurrence.grades and not space.hides(turn):
            earlier = replace(item, address=address, turn=turn, occurrence=occurrence, preface=None)
            return earlier, occurrence.grades
    return item, b""


def _as_line(
    item: Loaded, label: Label, is_firm: bool, is_found: bool, is_changed: bool
) -> ProfileLine:
    whole = as_line(item)
    said = item.occurrence.text[label.start : label.end]
    periods = [period for period in whole.periods if period.phrase in said]
    line = replace(
        whole,
        text=said,
        asked=None,  # The question may be anybody's.
        # The day is enough to tell what "last week" was, and takes less room.
        periods=periods if is_found else [],
    )
    shows_day = is_found or bool(periods)
    return ProfileLine(
        line, line.text, label.start, is_firm, shows_day, is_speech(item.turn), is_changed
    )


def profile_room(request: wire.Recall, window: list[wire.StoredTurn]) -> int:
    if request.profile is not None:
        return min(request.profile, request.budget)
    is_asking = (request.query or "").strip() or window
    return min(request.budget // 2 if is_asking else request.budget, PROFILE_TOKENS)
