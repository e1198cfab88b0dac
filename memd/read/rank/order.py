"""Ranking: from a question's candidates to their order and scores. No I/O.

`python -m benchmarks.fit` writes the weights.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from memd.inference.embedder import Embedded
from memd.read.query import Query
from memd.read.rank import rules
from memd.read.rank.features import measure
from memd.read.rank.generated import follow, lift_sources
from memd.read.rank.measures import Features, Measures, Places
from memd.read.rank.network import Network
from memd.read.rank.relevance import worth_a_line
from memd.read.rank.replies import lift_reply
from memd.read.rank.score import evidence, score
from memd.read.rank.second_opinion import second_opinion
from memd.read.rank.threads import guess, pair_up
from memd.read.rank.versions import order_versions
from memd.read.retrieve.gather import Candidates
from memd.read.retrieve.matches import Numbers
from memd.store.records.rows import Mask, Rows

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

_SMALL_TALK = 0.25
"""The highest score for a query that asks nothing."""
_SOMEONE_ELSE = 0.25
"""What is left of the score of a note that is about somebody other than the person asked about."""
_SAID_THEN = 10.0
_FIRST_IN_A_RECAP, _LAST_IN_A_RECAP = 0.95, 0.6


class Weights(NamedTuple):
    subject: Network
    thread: Network
    score: Network


WEIGHTS = Weights(*map(Network.from_rows, msgspec.json.decode(WEIGHTS_FILE.read_bytes()).values()))


class Ranked(NamedTuple):
    """Best first. A note may be there more than once; its first row counts."""

    rows: Rows
    scores: NDArray[np.float32]
    parts: dict[str, NDArray[np.float32]]
    """The parts of the sum that orders the rows, when `explain` is asked for."""
    is_relevant: Mask
    """Which rows deserve a line of the context."""


class Ordered(NamedTuple):
    best_first: Places
    parts: Features
    evidence: Features
    """What the scores are made from."""
    successions: list[tuple[int, int]]
    measures: Measures


def rank(
    query: Query,
    embedded: Embedded,
    candidates: Candidates,
    explain: bool,
    logits: Mapping[int, float] = {},
) -> Ranked:
    """`logits` are the reranker's, by address."""
    if not len(candidates.rows):
        return Ranked(candidates.rows, np.empty(0, np.float32), {}, np.empty(0, np.bool_))
    best_first, parts, found, successions, m = order(
        query, embedded, candidates, WEIGHTS, logits, explain=explain
    )
    scores = score(found, WEIGHTS.score, best_first, successions)
    if query.recap:
        # All that belongs to the time is an answer, whatever it says.
        scores = np.linspace(_FIRST_IN_A_RECAP, _LAST_IN_A_RECAP, len(best_first))
    scores *= np.where((m.is_of_others | m.is_of_a_relation)[best_first], _SOMEONE_ELSE, 1)
    scores = np.maximum.accumulate(scores[::-1])[::-1]
    scores *= _SMALL_TALK if query.is_small_talk else 1
    shown = {name: part[best_first].astype(np.float32) for name, part in parts.items() if explain}
    is_relevant = worth_a_line(m, best_first, parts, scores)
    return Ranked(candidates.rows.take(best_first), scores.astype(np.float32), shown, is_relevant)


def order(
    query: Query,
    embedded: Embedded,
    candidates: Candidates,
    weights: Weights,
    logits: Mapping[int, float] = {},
    *,
    explain: bool = False,
) -> Ordered:
    """With `explain`, each feature of the subject has a part of its own."""
    m = Measures(query, embedded, candidates)
    parts = rules.rules(m, candidates.retired)
    if candidates.said_then is not None:
        parts["rules.said_then"] = np.where(candidates.said_then, _SAID_THEN, 0.0)
    totals = np.sum(list(parts.values()), axis=0)
    sources = np.arange(len(totals))

    def add(name: str, part: Numbers) -> None:
        parts[name] = part
        totals[:] += part

    subject = measure(m, totals)
    totals += (on_subject := weights.subject(subject.features))
    parts |= weights.subject.parts(subject.features) if explain else {"subject": on_subject}

    if logits:
        add("rerank", second_opinion(m, logits))

    if pairs := pair_up(m, subject):
        guessed = guess(totals, pairs, weights.thread)
        add("thread.guess", guessed.gains)
        sources = guessed.sources

    promise = rules.bridged(m, subject.belief)
    add("rules.second_hop", rules.second_hop(promise, totals))
    reply = lift_reply(m, totals)
    add("rules.reply", reply.gains)
    generated = lift_sources(m, totals)
    add("rules.same_turn", rules.same_turn(m, totals + generated.gains))
    add("rules.generated", generated.gains)
    versions = order_versions(m, totals)
    add("thread.versions", versions.gains)
    behind_sources = follow(generated.followers, totals)
    totals += behind_sources
    parts["rules.generated"] = generated.gains + behind_sources

    best_first = np.lexsort((-m.rows["at"], -totals))
    # Only a guess that won is trusted enough to share its leader's score.
    sources = np.where(totals >= totals[sources], sources, np.arange(len(totals)))
    sources = sources[reply.sources][generated.sources][versions.sources]
    found = evidence(m, subject.features | {"bridged": promise}, totals, sources)
    return Ordered(
        best_first[~generated.is_dropped[best_first]], parts, found, versions.successions, m
    )
