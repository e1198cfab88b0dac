"""Answering `recall`: understand, gather, rank, load, pack."""

from collections.abc import Sequence
from typing import NamedTuple

from memd import wire
from memd.connection import Command
from memd.inference.embedder import Embedder
from memd.inference.load import ENGLISH
from memd.read.browse import recall_window
from memd.read.filters import resolve_scope
from memd.read.other_languages import in_its_language
from memd.read.present.lines import Line
from memd.read.present.merge import best_lines, best_notes
from memd.read.present.pack import pack
from memd.read.present.pins import pinned_lines, pinned_turns, read_pins
from memd.read.present.profile import Profile
from memd.read.present.results import MOST_LINES, Result, results_of
from memd.read.profile.reader import ProfileReader, profile_room
from memd.read.query import Query, understand
from memd.read.query_vector import Embed, embedding, remembering
from memd.read.rank.briefing import rank_briefing
from memd.read.rank.order import Ranked, rank
from memd.read.recap import Recap
from memd.read.rerank import Reranking
from memd.read.retrieve.background import with_rarest_terms
from memd.read.retrieve.gather import gather, search_words
from memd.read.retrieve.recent import gather_recent
from memd.read.retrieve.speakers import with_quiet_speakers
from memd.read.scope import Scope
from memd.store.records.turns import TurnRecord
from memd.store.space import Space, Store, speakers_command, window_command
from memd.store.times import moment

_SHORT_LINE_TOKENS = 25


class Found(NamedTuple):
    """What one space adds to a reply."""

    results: list[Result]
    pinned: list[Line]
    profile: Profile
    explanation: wire.Explanation


def reads_ahead(store: Store, name: str, request: wire.Read) -> list[Command]:
    """What a request needs before its other reads, and so reads when it opens a space."""
    if isinstance(request, wire.GetProfile):
        return [speakers_command(store.keys.space(name))]
    if not isinstance(request, wire.Recall):
        return []
    keys, session = store.keys.space(name), request.session if name == request.space else None
    return [speakers_command(keys), *([window_command(keys, session)] if session else [])]


async def recall(
    spaces: Sequence[Space],
    request: wire.Recall,
    embedders: Sequence[Embedder],
    reranking: Reranking | None = None,
) -> wire.Recalled:
    """The first space is the request's own, and the only one whose window and profile are read."""
    in_window, window = await recall_window(spaces[0], request)
    embeds = {embedder: remembering(embedder) for embedder in embedders}
    found = []
    for space, embedder in zip(spaces, embedders, strict=True):
        speakers = await space.get(space.read_speakers())
        search = _Search(space, request, window, speakers, is_own=space is spaces[0])
        found.append(await search.run(embeds[embedder], reranking))

    results = [each.results for each in found]
    unseen = (
        line
        for _, item, _, line in best_lines(results)
        if line and (item.space is not spaces[0] or in_window.isdisjoint(item.same_turns))
    )
    pinned = [line for each in found for line in each.pinned]
    context, tokens = pack(pinned, unseen, request.budget, found[0].profile)
    notes = best_notes(results, request.k)
    reply = wire.Recalled(notes=notes, window=window, context=context, tokens=tokens)
    if request.explain:
        reply.explain = found[0].explanation
    return reply


class _Search:
    """One space's part of a recall."""

    def __init__(
        self,
        space: Space,
        request: wire.Recall,
        window: list[wire.StoredTurn],
        speakers: list[str],
        *,
        is_own: bool,
    ) -> None:
        self._space, self._request, self._window = space, request, window
        self._speakers, self._is_own = speakers, is_own
        self._explanation = wire.Explanation(strategy="flat")
        # The pins and the profile's lists come with the next round trip.
        self._pins = read_pins(space, past=request.as_of is not None)
        room = profile_room(request, window) if is_own else 0
        self._reader = ProfileReader(space, request, room, speakers)
        space.defer(self._pins)

    async def run(self, embed: Embed, reranking: Reranking | None) -> Found:
        if (query := await self._understand()) is None:
            return await self._brief()
        if query.recap is Recap.LAST_TIME and not self._is_own:
            return await self._only_pins()
        return await self._answer(query, embed, reranking)

    async def _understand(self) -> Query | None:
        """None if nothing is asked, or there is nothing to search."""
        space, request = self._space, self._request
        asked = (request.query or "").strip() or None
        if not (space.state.size.occurrences and (asked or self._window)):
            return None
        now = request.at or request.as_of or moment(space.now)
        names = await with_quiet_speakers(space, self._speakers, asked)
        query = understand(asked, self._window, names, now, request.zone)
        if asked and space.state.embedding.embedder != ENGLISH:
            return in_its_language(query, asked)
        return query

    async def _answer(self, query: Query, embed: Embed, reranking: Reranking | None) -> Found:
        space, request = self._space, self._request
        if space.state.reindex.former:
            # In a move, rows are read through a bridge that is made with the query's vector.
            await embed(query)
        async with embedding(query, embed):
            scope = await self._scope()
            query = await with_rarest_terms(space, query)
            worded = await search_words(scope, query, self._wanted(), request.session)
            pinned = await self._pinned(scope)
            await self._reader.list_notes(scope)
        embedded = await embed(query)
        candidates = await gather(scope, query, worded, embedded, request.strategy)
        ranked = rank(query, embedded, candidates, request.explain)
        if reranking and (logits := await reranking.logits(space, query.text, ranked.rows)):
            ranked = rank(query, embedded, candidates, request.explain, logits)
        self._explanation = candidates.explanation
        self._reader.choose(embedded, ranked.rows)
        return await self._present(scope, ranked, pinned, query)

    async def _brief(self) -> Found:
        scope = await self._scope()
        pinned = await self._pinned(scope)
        ranked = rank_briefing(await gather_recent(scope, pinned), pinned, self._space.now)
        await self._reader.list_notes(scope)
        self._reader.choose()
        return await self._present(scope, ranked, pinned, None)

    async def _only_pins(self) -> Found:
        scope = await self._scope()
        lines = await pinned_lines(scope, await self._pinned(scope))
        return Found([], lines, Profile(), self._explanation)

    async def _present(
        self, scope: Scope, ranked: Ranked, pinned: list[TurnRecord], query: Query | None
    ) -> Found:
        results = await results_of(scope, ranked, self._request, len(self._window), query)
        known = {turn.id for turn in self._window}
        profile, _ = await self._reader.read(scope, known=known)
        return Found(results, await pinned_lines(scope, pinned), profile, self._explanation)

    async def _scope(self) -> Scope:
        return await resolve_scope(self._space, self._request.filter, self._request.as_of)

    async def _pinned(self, scope: Scope) -> list[TurnRecord]:
        await self._space.fetch()
        return await pinned_turns(scope, self._pins.value, self._request.budget)

    def _wanted(self) -> int:
        """How many notes the reply and its context might use."""
        lines = min(self._request.budget // _SHORT_LINE_TOKENS, MOST_LINES)
        return max(self._request.k, lines) + len(self._window)
