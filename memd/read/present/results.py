"""From one space's ranked rows to the notes and lines that a reply may show."""

from typing import NamedTuple

import numpy as np

from memd import wire
from memd.read.present.excerpt import excerpt
from memd.read.present.lines import Line
from memd.read.present.load import Loaded, hits_of, load
from memd.read.present.show import as_line, as_note
from memd.read.query import Query
from memd.read.rank.order import Ranked
from memd.read.rank.relevance import SURE
from memd.read.scope import Scope
from memd.store.records.rows import turns_of

MOST_LINES = 2000


class Result(NamedTuple):
    score: float
    item: Loaded
    note: wire.Note | None
    """Only the best `k` have one."""
    line: Line | None
    """None if it does not deserve a place in the context."""


async def results_of(
    scope: Scope, ranked: Ranked, request: wire.Recall, spare: int, query: Query | None
) -> list[Result]:
    """The best `k` notes, and after them as many more as the context might hold."""
    rows, is_relevant = ranked.rows, ranked.is_relevant
    # "Yes" to two questions is one note, and two lines.
    answered = rows["preface"] * (rows["address"] == turns_of(rows["address"]))
    best = np.sort(np.unique(rows["note"] ^ answered, return_index=True)[1])
    best = best[ranked.scores[best] >= request.min_score]
    notes = np.sort(np.unique(rows["note"][best], return_index=True)[1])[: request.k]
    detailed = int(notes.max(initial=-1)) + 1
    # A line has about two tokens for each index term, so this errs towards too many.
    tokens = np.cumsum((rows["length"] * 1.5 + 6)[best] * is_relevant[best])
    lines = int(np.searchsorted(tokens, request.budget)) + 1 + spare if request.budget else 0
    further = best[detailed:lines]
    best = np.append(
        best[:detailed], further[is_relevant[further]][: max(MOST_LINES - detailed, 0)]
    )
    is_dated = query is not None and bool(query.days or query.recap)

    hits = hits_of(rows.columns.take(best), in_place=is_dated)
    indexes, scores = dict(zip(hits, best.tolist(), strict=True)), ranked.scores.tolist()
    results, shown = [], set()
    for position, item in enumerate(await load(scope, hits, detailed)):
        index, is_new = indexes[item.hit], position < detailed and item.hit.note not in shown
        if note := as_note(item, scope.as_of) if is_new else None:
            shown.add(item.hit.note)
            note.score = max(round(scores[index], 4), request.min_score)
            if request.explain:
                note.features = {k: round(float(v[index]), 4) for k, v in ranked.parts.items()}
        line = as_line(item) if is_relevant[index] and request.budget else None
        # In a recap, what was asked for is the very thing to show.
        if line and position and scores[index] < SURE and query and not query.recap:
            line = excerpt(line, item.occurrence.labels, query.terms)
        results.append(Result(scores[index], item, note, line))
    return results
