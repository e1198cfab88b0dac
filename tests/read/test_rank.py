"""Ranking as a pure function, on made-up candidates."""

from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.quality.fitting import SCORE, SUBJECT, THREAD
from harness.quality.listwise import Sample, fit_order
from memd import wire
from memd.inference.embedder import Embedded, unit_rows
from memd.read.query import understand
from memd.read.rank.features import measure
from memd.read.rank.measures import Measures, shares
from memd.read.rank.network import Network
from memd.read.rank.order import WEIGHTS, rank
from memd.read.rank.score import falling
from memd.read.rank.threads import ON_SUBJECT, Pairs, guess, pair_up
from memd.read.retrieve.gather import Candidates
from memd.read.retrieve.links import Link, Relation
from memd.read.retrieve.matches import Matches
from memd.read.tense import Tense
from memd.store.addresses import turn_address
from memd.store.indexes.postings import TERM, Postings
from memd.store.records.rows import COLUMNS, Rows
from memd.store.records.state import Size, State
from memd.store.times import DAY

QUERY = understand(
    "Where does Ana keep my red bike?", [], ["Ana"], datetime(2025, 6, 1, tzinfo=UTC)
)

places = st.tuples(st.integers(0, 2), st.integers(0, 6), st.integers(0, 2))
addresses = st.sets(places, min_size=1, max_size=30).map(
    lambda found: np.array(sorted(turn_address(s, t) + piece for s, t, piece in found))
)
seeds = st.integers(0, 1000)


def made_up(addresses, seed, readable=1.0):
    """Candidates, the query's vector, and which term each candidate has."""
    chance, size = np.random.default_rng(seed), len(addresses)
    columns = np.zeros(size, COLUMNS)
    columns["address"] = columns["note"] = addresses
    for name, limit in {"traits": 2**32, "length": 60, "role": 2, "pieces": 4, "at": 2**50}.items():
        columns[name] = chance.integers(0, limit, size)
    columns["readable"], columns["latest"], columns["repeats"] = readable, True, 1
    holds = chance.random((size, len(QUERY.terms))) < 0.3
    lists = [
        Postings(np.array([(a, 0, 0, 1, 10) for a in addresses[has]], TERM), has.sum())
        for has in holds.T
    ]
    matches = Matches(QUERY, lists, State(size=Size(occurrences=size, length=10 * size)))
    vectors = unit_rows(chance.normal(size=(size + 1, 8)).astype(np.float32))
    rows = Rows(columns, vectors[1:])
    candidates = Candidates(rows, matches, [], wire.Explanation(strategy="flat"))
    return Embedded(vectors[:1], np.array([readable], np.float32)), candidates, holds


@given(addresses, seeds)
def test_running_totals_agree_with_counting(addresses, seed):
    _, candidates, holds = made_up(addresses, seed)
    turns, sessions = addresses >> 16, addresses >> 40
    near = np.abs(turns[:, None] - turns) <= 2
    counted = holds.astype(float)
    assert candidates.matches.in_note(addresses) == pytest.approx(counted)
    assert candidates.matches.in_turns(addresses, -2, 2) == pytest.approx(near @ counted)
    together = sessions[:, None] == sessions
    assert candidates.matches.in_session(addresses) == pytest.approx(together @ counted)


@given(addresses, seeds, st.sampled_from([0.0, 0.5, 1.0]))
def test_scores_are_between_0_and_1_and_fall_with_rank(addresses, seed, readable):
    embedded, candidates, _ = made_up(addresses, seed, readable)
    ranked = rank(QUERY, embedded, candidates, explain=True)
    assert sorted(ranked.rows["address"]) == list(addresses)
    assert (np.diff([1, *ranked.scores, 0]) <= 0).all()
    assert (np.diff(sum(ranked.parts.values())) <= 1e-4).all()


@given(addresses, seeds)
def test_vectors_count_for_nothing_where_the_model_cannot_read(addresses, seed):
    embedded, candidates, _ = made_up(addresses, seed, readable=0.0)
    _, others, _ = made_up(addresses, seed + 1)
    swapped = candidates._replace(rows=Rows(candidates.rows.columns, others.rows.vectors))
    scores = [rank(QUERY, embedded, each, explain=False).scores for each in (candidates, swapped)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_good_match_far_down_does_not_lift_all_that_are_above_it():
    assert falling(np.array([5.0, -3, -3, -3, 5, -4])).tolist() == [5, -1, -1, -1, -1, -4]


@given(addresses, seeds, st.sampled_from(Tense))
def test_no_superseded_note_scores_more_than_its_successor(addresses, seed, tense):
    embedded, candidates, _ = made_up(addresses, seed)
    chain = addresses[np.argsort(candidates.rows["at"])][::3].tolist()
    links = [Link(*pair, Relation.REPLACES) for pair in pairwise(chain)]
    query = msgspec.structs.replace(
        QUERY, tense=tense, days=[(6000, 6001)], spans=[(6000 * DAY, 6002 * DAY)]
    )
    ranked = rank(query, embedded, candidates._replace(links=links), explain=False)
    scores = dict(zip(ranked.rows["note"].tolist(), ranked.scores, strict=True))
    assert all(scores[link.newer] >= scores[link.older] for link in links)
    assert (np.diff(ranked.scores) <= 0).all()
    if tense in (Tense.PRESENT, Tense.EARLIER):
        thread = [note for note in scores if note in chain]
        assert thread == (chain[::-1] if tense is Tense.PRESENT else chain)


def test_every_feature_has_a_weight_and_there_are_at_most_25():
    embedded, candidates, _ = made_up(np.array([turn_address(n, 0) for n in range(30)]), 0)
    subject = measure(m := Measures(QUERY, embedded, candidates), np.zeros(30))
    assert set(subject.features) == set(WEIGHTS.subject.names)
    assert {*pair_up(m, subject).features, ON_SUBJECT} == set(WEIGHTS.thread.names)
    assert len({*WEIGHTS.subject.names, *WEIGHTS.thread.names} - {ON_SUBJECT}) <= 25


@given(seeds)
def test_a_good_sign_never_counts_against_a_note_whatever_else_is_so(seed):
    chance = np.random.default_rng(seed)
    for network, signs in zip(WEIGHTS, (SUBJECT, THREAD | {ON_SUBJECT: 1}, SCORE), strict=True):
        features = {name: 3 * chance.normal(size=20) for name in network.names}
        for name, sign in signs.items():
            better = features | {name: features[name] + sign * chance.random(20)}
            assert (network(better) >= network(features) - 1e-9).all(), name


@given(seeds)
def test_the_parts_that_explain_an_order_add_up_to_it(seed):
    chance = np.random.default_rng(seed)
    features = {name: chance.normal(size=20) for name in WEIGHTS.subject.names}
    rest = WEIGHTS.subject(features) - sum(WEIGHTS.subject.parts(features).values())
    assert rest == pytest.approx(rest[0])


def test_fitting_learns_that_two_signs_count_only_together_and_what_follows_what():
    chance, samples = np.random.default_rng(0), []
    leaders, followers = np.triu_indices(4, 1, 8)
    made_by = Network(["pair"], np.array([[2.0]]), np.array([-3.0]), np.ones(1))
    for _ in range(2000):
        subject, pair = chance.normal(size=(8, 2)), chance.normal(size=len(leaders))
        totals = 2 * subject.sum(axis=1).clip(0)
        gains = guess(totals, Pairs(leaders, followers, {"pair": pair}), made_by).gains
        answer = np.eye(8)[chance.choice(8, p=shares(totals + gains))]
        tables = subject, np.zeros(8), leaders, followers, pair[:, None], answer[None], 1 - answer
        samples.append(Sample(*tables, importance=1))
    subject, thread = fit_order(samples, {"a": 1, "b": 1}, {"pair": 1})
    neither, one, both = subject({"a": np.array([-1, 1, 1]), "b": np.array([-1, -1, 1])})
    assert both - one > 2 * (one - neither) >= 0
    log_odds = thread({"pair": np.array([0.5, 1.5]), ON_SUBJECT: np.full(2, -4.0)})
    assert log_odds == pytest.approx([-2, 0], abs=0.7)
