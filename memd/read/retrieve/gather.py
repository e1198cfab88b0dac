"""Finding a few hundred candidates, whatever the size of the space.

They come from the question's terms, its vector and its dates, from the turns next to the best of
those, from notes that share a rare name with the very best, and from stored links.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memd import wire
from memd.inference.embedder import Embedded
from memd.inference.lens import Lens, lens_for
from memd.read.query import Query, Wants
from memd.read.recap import Recap
from memd.read.retrieve.links import Link, follow_links
from memd.read.retrieve.matches import Matches, Positions, closeness_in_time, relative
from memd.read.retrieve.period import in_recap, last_conversation, listed_in_days, read_days
from memd.read.retrieve.speakers import read_turns_of_named, said_by
from memd.read.retrieve.time_order import TimeOrder, read_time_order
from memd.read.scope import Scope
from memd.store.addresses import PIECE_BITS, TURN_STEP, fact_source
from memd.store.records.rows import Mask, Rows, is_among
from memd.store.space import Space
from memd.store.times import DAY
from memd.text.words import names, terms
from memd.topics.route import Route, route

_POSTINGS = 8192
_POSTINGS_PER_TERM = 2048
_TURNS = 90
"""How many turns each source offers, unless more are wanted."""
_MOST_FROM_INDEX = 4000
_WHOLE_TURNS = 20
_WITH_NEIGHBOURS = 20
_PIECES_IN_A_RECAP = np.arange(2)
_ALL_ALIKE = 0.85
"""The length of the mean of some unit vectors, when they all say much the same."""
_FEWEST_IN_A_MASS = 24
_LEAST_READABLE = 0.25
_BESIDE = np.array([-1, 1, 2]) * TURN_STEP
_VOTERS = 20
_SEEDS = 3
_NAMES_PER_SEED = 4
_RARE = 6
_WITH_LINKS = 16


class Bridge(NamedTuple):
    """A rare name in a good candidate, and the occurrences that have it."""

    seed: int
    holders: Positions


class Candidates(NamedTuple):
    rows: Rows
    """In order of session and time."""
    matches: Matches
    bridges: list[Bridge]
    explanation: wire.Explanation
    links: Sequence[Link] = ()
    retired: frozenset[int] = frozenset()
    """The notes that are outdated, with nothing known to hold in their place."""
    time_order: TimeOrder = TimeOrder()
    """`matches` and `bridges` have the addresses that it gives."""
    lens: Lens | None = None
    """That of the space's embedder."""
    said_then: Mask | None = None
    """In a recap: which rows were said at the time asked about. The others tell of that time."""


class Worded(NamedTuple):
    """What the question's words and dates lead to. It is found while the question is embedded."""

    matches: Matches
    best: Positions
    named: Positions
    """Of the time and the speakers that it names."""
    turns: int


async def search_words(
    scope: Scope, query: Query, wanted: int, session: str | None = None
) -> Worded:
    turns = max(wanted, _TURNS)
    matches, named = await _look_up(scope, query)
    if query.recap is Recap.LAST_TIME:
        named = await last_conversation(scope, query, session)
    best = _by_words(scope, query, matches, _offered(scope, turns))
    return Worded(matches, await scope.sift(best, turns + turns // 3), named, turns)


async def gather(
    scope: Scope, query: Query, found: Worded, embedded: Embedded, strategy: wire.Strategy
) -> Candidates:
    space, (matches, worded, named, turns) = scope.space, found
    if query.recap:
        return await _recap(scope, query, found)
    near, routed = worded[:0], None
    if scope.addresses is not None:
        addresses = scope.addresses.astype(np.int64)
        order = await read_time_order(space, np.append(worded[:_WITH_NEIGHBOURS], addresses[::32]))
    else:
        if embedded.readable[0] >= _LEAST_READABLE:
            voters = worded[:_VOTERS] if strategy == "routed" else None
            near, routed = await _by_meaning(scope, embedded, turns, voters)
        best = np.concatenate([worded[:_WITH_NEIGHBOURS], near[:_WITH_NEIGHBOURS]])
        order = await read_time_order(space, best)
        neighbours = order.as_stored(_neighbours(order.by_time(best)))
        addresses = np.concatenate([worded, near, named, neighbours])

    seeds = [*worded[:_SEEDS].tolist(), *near[:_SEEDS].tolist()]
    seeds = seeds if Wants.TWO_HOPS in query.wants else []
    first = space.read_rows(_admitted(scope, addresses))
    await space.fetch(first, space.occurrences.load(seeds))
    bridges = await _bridges(space, query, seeds)
    versions = (await scope.versions_instead(first.value)).astype(np.int64)
    beyond = near[:0] if routed else await _beyond_the_mass(scope, embedded, first.value, near)
    further = np.concatenate([versions, beyond, *(bridge.holders for bridge in bridges)])
    rows = first.value.take(await scope.allows(first.value))
    sources = filter(None, map(fact_source, rows["address"][rows["generated"]].tolist()))
    rows = await _joined(scope, rows, {*further.tolist(), *sources}.difference(addresses.tolist()))

    followed = await follow_links(scope, query.tense, rows, _likeliest(rows, matches, embedded))
    rows = await _joined(scope, rows, followed.addresses)
    times = order.by_time(rows["address"].astype(np.int64))
    if (times[1:] < times[:-1]).any():
        rows = rows.take(np.argsort(times))
    if len(order.stored):
        matches = matches.moved(order.by_time(matches.addresses))
        bridges = [
            Bridge(int(order.by_time(np.array([seed]))[0]), order.by_time(holders))
            for seed, holders in bridges
        ]
    explanation = (
        routed.explanation(rows["address"]) if routed else wire.Explanation(strategy="flat")
    )
    lens = lens_for(space.state.embedding.embedder or "")
    return Candidates(
        rows, matches, bridges, explanation, followed.links, followed.retired, order, lens
    )


async def _recap(scope: Scope, query: Query, found: Worded) -> Candidates:
    """What was said at the time that a question names, or tells of it, and nothing else."""
    turns = np.append(found.named, listed_in_days(scope, query))
    addresses = np.append((turns[:, None] + _PIECES_IN_A_RECAP).ravel(), found.best)
    rows = await scope.space.get(scope.space.read_rows(_admitted(scope, addresses)))
    rows = rows.take(await scope.allows(rows))
    said_then, tells_of_it = in_recap(query, rows, found.named)
    kept = said_then | tells_of_it
    explanation = wire.Explanation(strategy="flat")
    return Candidates(rows.take(kept), found.matches, [], explanation, said_then=said_then[kept])


async def _joined(scope: Scope, rows: Rows, addresses: Iterable[int]) -> Rows:
    """`rows`, and those at the other addresses that are in scope."""
    if not (missing := sorted(set(addresses).difference(rows["address"].tolist()))):
        return rows
    added = await scope.space.get(scope.space.read_rows(missing))
    return rows.join(added.take(await scope.allows(added)))


def _likeliest(rows: Rows, matches: Matches, embedded: Embedded) -> list[int]:
    """The notes whose links are worth following, best first."""
    cosines = rows.vectors @ embedded.vectors[0] * embedded.readable[0]
    words = matches.bm25(matches.in_note(rows["address"].astype(np.int64)))
    best = np.argsort(-relative(cosines) - 0.7 * relative(words))
    return list(dict.fromkeys(rows["note"][best].tolist()))[:_WITH_LINKS]


async def _look_up(scope: Scope, query: Query) -> tuple[Matches, Positions]:
    """The postings of the question's terms, and turns of the days and speakers that it names."""
    space, words = scope.space, list(query.terms)
    limit = min(_POSTINGS // max(len(words), 1), _POSTINGS_PER_TERM)
    eras = (False,) if scope.as_of is None else (False, True)
    lists = [space.read_terms(words, limit, past=past) for past in eras]
    timelines, spoken = read_days(scope, query), read_turns_of_named(space, query)
    await space.fetch(*lists, *timelines, spoken)
    matches = Matches(query, [found for read in lists for found in read.value], space.state)
    dated = [place.address for read in timelines for place in read.value]
    return matches, np.append(np.array(dated, np.int64), said_by(spoken.value, matches))


def _offered(scope: Scope, turns: int) -> int:
    """Candidates that a filter has not yet checked are cheap, and many of them may fail it."""
    return turns if scope.matcher is None else _MOST_FROM_INDEX


def _by_words(scope: Scope, query: Query, matches: Matches, turns: int) -> Positions:
    """The occurrences that match best, with the turns around them counted in. Best first."""
    possible = scope.admits(matches.addresses.astype(np.uint64))
    if scope.since is not None:
        possible &= matches.days >= scope.since // DAY
    if scope.until is not None:
        possible &= matches.days <= max(scope.until // DAY, 0)
    noons = matches.days * DAY + DAY // 2  # A posting has only its day.
    scores = relative(matches.scores) + closeness_in_time(query.spans, noons)
    # Repeats of a note have one fingerprint and one score. Only the last of them competes.
    latest = np.flatnonzero(possible)[::-1]
    _, distinct = np.unique(scores[latest] + 4.0 * matches.fingerprints[latest], return_index=True)
    kept = latest[distinct]
    kept = kept[np.lexsort((-kept, -scores[kept]))[: 4 * turns]]

    # An answer often has none of the words, when the turns around it have them all.
    hits = matches.addresses[kept]
    beside = (hits[: turns // 2] >> PIECE_BITS << PIECE_BITS)[:, None] + _BESIDE
    addresses, first = np.unique(np.concatenate([hits, beside[beside >= 0]]), return_index=True)
    own = np.concatenate([scores[kept], np.zeros(beside.size)])[first]
    scores = own + 1.5 * relative(matches.around(addresses))
    scores += 0.5 * relative(matches.bm25(matches.in_session(addresses)))
    return _spread(addresses[np.argsort(-scores, kind="stable")], turns + turns // 3)


async def _by_meaning(
    scope: Scope, embedded: Embedded, turns: int, voters: Positions | None
) -> tuple[Positions, Route | None]:
    """The nearest notes: from the vector index or, given `voters`, through the hierarchy."""
    space, k = scope.space, min(int(1.5 * turns / scope.share), _MOST_FROM_INDEX)
    if voters is None:
        routed, [near] = None, await space.nearest("notes", embedded.vectors, k)
    else:
        traces = (await space.get(space.read_rows(voters.tolist())))["trace"]
        routed = await route(space, embedded.vectors[0], k, traces[traces != 0].tolist())
        near = routed.nearest
    ids = near.ids
    if scope.as_of is not None:
        [past] = await space.nearest("past", embedded.vectors, turns)
        ids = np.concatenate([ids[:_WHOLE_TURNS], past.ids, ids[_WHOLE_TURNS:]])
    return await scope.sift(_spread(ids.astype(np.int64), len(ids)), turns), routed


async def _beyond_the_mass(
    scope: Scope, embedded: Embedded, rows: Rows, near: Positions
) -> Positions:
    """The nearest notes of other kinds, if the index found a mass of look-alikes, such as a log.

    Among those a graph search has no slope to follow, so it may never leave them. The topic
    hierarchy keeps them together, and can go around them.
    """
    if len(farther := near[len(near) // 2 :]) < _FEWEST_IN_A_MASS:
        return near[:0]
    vectors = rows.vectors[is_among(rows["address"], farther)]
    mean = vectors.sum(axis=0) / len(farther)
    if (length := np.linalg.norm(mean)) < _ALL_ALIKE:
        return near[:0]
    found = await route(scope.space, embedded.vectors[0], _TURNS, [], avoid=mean / length)
    return found.nearest.ids.astype(np.int64)


def _spread(best_first: Positions, wanted: int) -> Positions:
    """The best occurrences, where the later pieces of a long turn wait for other turns' first."""
    is_ahead = np.zeros(len(best_first), np.bool_)
    is_ahead[np.unique(best_first >> PIECE_BITS, return_index=True)[1]] = True
    is_ahead[:_WHOLE_TURNS] = True
    return np.concatenate([best_first[is_ahead], best_first[~is_ahead]])[:wanted]


def _neighbours(addresses: Positions) -> Positions:
    """The opening pieces of the turns before and after, whether they exist or not."""
    steps = [-TURN_STEP, 1 - TURN_STEP, TURN_STEP, 1 + TURN_STEP]
    found = ((addresses >> PIECE_BITS << PIECE_BITS)[:, None] + steps).ravel()
    return np.asarray(found[found >= 0])


def _admitted(scope: Scope, addresses: Positions) -> list[int]:
    distinct = np.unique(addresses).astype(np.uint64)
    return list(distinct[scope.admits(distinct)].tolist())


async def _bridges(space: Space, query: Query, seeds: list[int]) -> list[Bridge]:
    """From "my sister works at Norvik" to whatever else is known of Norvik."""
    named = [
        (seed, term)
        for seed in dict.fromkeys(seeds)
        if (occurrence := space.occurrences.get(seed))
        for term in _name_terms(occurrence.text)
        if term not in query.terms
    ]
    wanted = list(dict.fromkeys(term for _, term in named))
    lists = dict(zip(wanted, await space.get(space.read_terms(wanted, 1)), strict=True))
    return [
        Bridge(seed, lists[term].entries["address"].astype(np.int64))
        for seed, term in named
        if 1 < lists[term].total <= _RARE
    ]


def _name_terms(text: str) -> list[str]:
    return terms(" ".join(names(text)))[:_NAMES_PER_SEED]
