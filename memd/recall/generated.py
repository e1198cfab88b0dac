"""Keeping what an LLM wrote behind the words that it was written from."""

import numpy as np

from memd.notes import SESSION_SHIFT, fact_source
from memd.recall.rank import Ranked
from memd.recall.scope import Scope


async def behind_sources(scope: Scope, ranked: Ranked) -> Ranked:
    """A fact that matches better than its source brings the source to its place, and follows it.

    Other facts only repeat what is above them, and go. A source that has been updated since stays
    where it is. A summary follows the best note of its session.
    """
    if not scope.space.state.annotations or not ranked.rows["generated"].any():
        return ranked
    space, count = scope.space, len(ranked.rows)
    written = ranked.rows["address"][ranked.rows["generated"]].tolist()
    sources = await space.get(space.read_rows(list(set(filter(None, map(fact_source, written))))))
    sources = sources.take(await scope.allows(sources))
    await space.fetch(space.notes.load(sources["note"].tolist()))
    updated = {
        note.number
        for note in space.notes.found(sources["note"].tolist())
        if any(edge.joins_versions and edge.newer for edge in note.edges)
    }

    rows = ranked.rows.join(sources)
    addresses, notes = rows["address"].tolist(), rows["note"].tolist()
    source_rows = {address: row for row, address in enumerate(addresses[count:], count)}
    said = ~ranked.rows["generated"]
    unseen_sessions = set((ranked.rows["address"][said] >> SESSION_SHIFT).tolist())
    seen: set[int] = set()
    facts: dict[int, int] = {}
    summaries: dict[int, list[int]] = {}
    # Each is a row, and the place in the ranking whose score it gets.
    order: list[tuple[int, int]] = []

    def add_source(row: int, place: int) -> None:
        session = addresses[row] >> SESSION_SHIFT
        fact = [facts.pop(notes[row])] if notes[row] in facts else []
        order.extend((each, place) for each in (row, *fact, *summaries.pop(session, ())))
        seen.add(notes[row])
        unseen_sessions.discard(session)

    for place, address in enumerate(addresses[:count]):
        source = fact_source(address)
        if said[place]:
            add_source(place, place)
        elif source is None and address >> SESSION_SHIFT in unseen_sessions:
            summaries.setdefault(address >> SESSION_SHIFT, []).append(place)
        elif source not in source_rows:
            order.append((place, place))
        elif notes[row := source_rows[source]] not in seen:
            facts.setdefault(notes[row], place)
            if notes[row] not in updated:
                add_source(row, place)

    chosen, places = np.array(order, np.intp).reshape(-1, 2).T
    parts = {name: values[places] for name, values in ranked.parts.items()}
    return Ranked(rows.take(chosen), ranked.scores[places], parts)
