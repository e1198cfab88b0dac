"""From a space's lists to the lines of its profile, best first.

It has three steps, so that a recall can do each where it costs least: `list_notes` while the
question is embedded, `choose` before the search's own notes are loaded, and `read` after that.
"""

from collections.abc import Container, Iterator, Sequence
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from memd import wire
from memd.facts.profile import FIRM, LASTING, grades_as, is_speech
from memd.facts.verdicts import kind_mark
from memd.inference.embedder import Embedded
from memd.inference.kinds.bearing import towards_constraints
from memd.read.present.load import Hit, Loaded, hits_of, load, read_words
from memd.read.present.profile import Profile, ProfileLine
from memd.read.present.show import as_line
from memd.read.profile.order import PROBABLY_CHANGED, choose_notes, precedence, precedence_in_note
from memd.read.profile.written import written_lines
from memd.read.scope import Scope
from memd.store.addresses import turn_of
from memd.store.ids import speaker_digest
from memd.store.indexes import profile as lists
from memd.store.records.labels import kind_code, kind_codes, spans_of
from memd.store.records.rows import Rows, is_among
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

_Weighed = tuple[float, Loaded, ProfileLine]
"""A line's precedence, its note, and the line."""


class ProfileReader:
    """Make it early, so that its first read can share the round trip of another."""

    def __init__(
        self,
        space: Space,
        request: wire.Recall | wire.GetProfile,
        room: int,
        speakers: Sequence[str],
    ) -> None:
        self._space, self._room = space, room
        # Where nobody else has spoken by name, turns with no speaker are the asker's too.
        asker = request.speaker
        is_alone = asker and all(each.casefold() == asker.casefold() for each in speakers)
        self._speaker = None if is_alone else asker
        self._may_be_shared, self._has_several = not asker, len(speakers) > 1
        self._limit = min(max(_WEIGHED, room // _SHORT_LINE_TOKENS), _LISTED)
        self._grades: dict[int, int] = {}
        self._listed: Rows | None = None
        self._has_more = False
        self._added: dict[Hit, float] = {}
        """The chosen notes, with what each adds to the precedence of its sentences."""
        self._changed: set[int] = set()
        self._best_found: list[int] = []
        names = [lists.FIRM, lists.SOFT, *([lists.PAST] if request.as_of else [])] if room else []
        speaker = speaker_digest(self._speaker)
        self._lists = lists.read(space.keys.relations, names, speaker, _LISTED)
        space.defer(self._lists)

    async def list_notes(self, scope: Scope) -> None:
        """Find the best of each list that are in scope, reading on where a filter refuses many."""
        await self._space.fetch()
        ordered = [
            each.take(np.argsort(-precedence(each["grade"]), kind="stable"))
            for each in self._lists.value
            if len(each)
        ]
        if not ordered:
            return
        rows = await self._in_scope(scope, [each[: self._limit] for each in ordered])
        for each in ordered:
            if not len(rest := each[self._limit :]):
                continue
            self._has_more = True
            kept = int(is_among(each["address"][: self._limit], rows["address"]).sum())
            if kept >= self._limit // 2:
                continue
            may = scope.admits(rest["address"].astype(np.uint64)) & scope.in_time(lists.times(rest))
            rest = rest.compress(may | rest["repeated"])
            while len(rest) and kept < self._limit // 2:
                page, rest = rest[: self._limit], rest[self._limit :]
                more = await self._in_scope(scope, [page])
                rows, kept = rows.join(more), kept + len(more)
        self._listed = rows

    def choose(self, query: Embedded | None = None, found: Rows | None = None) -> None:
        """Choose the notes to load. `found` is what a search for the query gave, best first."""
        if (rows := self._listed) is None:
            return
        if found is not None:
            self._best_found = found["note"][:_DATED_IN_FULL].tolist()
            rows = rows.join(self._overlooked(found, rows)) if self._has_more else rows
        if not len(rows):
            return
        grades = np.array([self._grades[address] for address in rows["address"].tolist()], np.uint8)
        request = None
        if query and query.readable[0] >= 0.5:
            request = towards_constraints(query.vectors[0], self._space.state.embedding.embedder)
        count = self._room // _SHORT_LINE_TOKENS + 8
        best, added, changed = choose_notes(rows, grades, request, self._space.now, count)
        # What somebody has given or marked is not doubted.
        is_changed = (changed >= PROBABLY_CHANGED) & (lists.worths(grades[best]) < 1)
        self._changed = set(rows["note"][best[is_changed]].tolist())
        self._added = dict(zip(hits_of(rows.columns.take(best)), added.tolist(), strict=True))
        self._space.defer(*read_words(self._space, list(self._added)))

    async def read(
        self, scope: Scope, *, known: Container[str] = (), as_notes: bool = False
    ) -> tuple[Profile, dict[str, Loaded]]:
        """The lines, and their notes by id. With `as_notes`, those have all that a reply shows.

        `known` has the ids of turns that the caller's prompt holds already.
        """
        if not (hits := list(self._added)):
            return Profile(), {}
        await self._space.fetch()
        items = await load(scope, hits, len(hits) if as_notes else 0)
        written = await written_lines(scope, items)
        weighed: list[_Weighed] = []
        for item in items:
            if item.outdated or self._speaker not in (None, item.turn.speaker):
                continue
            if (line := written.get(item.address)) and item.turn.id not in known:
                [place] = precedence_in_note(bytes([lists.grade(line.is_firm, 1)]))
                weighed.append((place + self._added[item.hit], item, line))
                continue
            item, grades = await _own_occurrence(scope, item)
            if grades and item.turn.id not in known:
                weighed += self._sentences(item, grades)
        weighed.sort(key=itemgetter(0), reverse=True)
        lines = [line for _, _, line in weighed]
        notes = {line.line.note: item for _, item, line in weighed}
        people = {each.line.speaker for each in lines if each.is_speech}
        is_shared = self._may_be_shared and (self._has_several or len(people) > 1)
        return Profile(lines, self._room, is_shared), notes

    def _sentences(self, item: Loaded, grades: bytes) -> Iterator[_Weighed]:
        """A line for each of a note's sentences that has a grade."""
        whole, added, own = as_line(item), self._added[item.hit], is_speech(item.turn)
        is_found, is_changed = item.hit.note in self._best_found, item.hit.note in self._changed
        spans, places = spans_of(item.occurrence.packed_labels), precedence_in_note(grades)
        for (start, end), grade, place in zip(spans, grades, places, strict=True):
            if not grade:
                continue
            said = item.occurrence.text[start:end]
            periods = [period for period in whole.periods if period.phrase in said]
            # The question may be anybody's. The day is enough to tell what "last week" was.
            line = replace(whole, text=said, asked=None, periods=periods if is_found else [])
            is_firm, shows_day = lists.is_firm(grade), is_found or bool(periods)
            shown = ProfileLine(line, line.text, start, is_firm, shows_day, own, is_changed)
            yield place + added, item, shown

    async def _in_scope(self, scope: Scope, pages: Sequence[lists.Entries]) -> Rows:
        """Where a note's latest occurrence is out of scope, an earlier one takes its place."""
        space = self._space
        grades: dict[int, int] = {}
        for page in pages:
            grades.update(zip(page["address"].tolist(), page["grade"].tolist(), strict=True))
        self._grades |= grades
        rows = await space.get(space.read_rows(list(grades)))
        if (allowed := await scope.allows(rows)).all():
            return rows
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
        is_new = ~is_among(found["note"], listed["note"]) & (found["superseded_at"] == 0)
        is_new &= is_among(kind_codes(found["traits"]), _LASTING_CODES)
        if self._speaker:
            is_new &= found["speaker"] == speaker_digest(self._speaker)
        rows = found.take(np.flatnonzero(is_new)[:_FROM_SEARCH])
        are_firm = is_among(kind_codes(rows["traits"]), _FIRM_CODES).tolist()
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


def profile_room(request: wire.Recall, window: list[wire.StoredTurn]) -> int:
    if request.profile is not None:
        return min(request.profile, request.budget)
    is_asking = (request.query or "").strip() or window
    return min(request.budget // 2 if is_asking else request.budget, PROFILE_TOKENS)
