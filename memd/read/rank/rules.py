"""The parts of the order that are set by hand, because the data sets have too few cases of them."""

import numpy as np

from memd.read.query import Wants
from memd.read.rank.measures import Features, Measures
from memd.read.retrieve.matches import Numbers
from memd.read.tense import Tense
from memd.store.addresses import PIECE_BITS
from memd.store.records.rows import Rows, is_among
from memd.store.times import DAY, micros

_FADING_DAYS = 30
_PROMISING = 0.35


def rules(m: Measures, retired: frozenset[int]) -> Features:
    rows = m.rows
    # Only a note's latest row has its figures, and they count for each of its rows.
    _, note = np.unique(rows["note"], return_inverse=True)
    feedback = np.bincount(note, rows["feedback"] * rows["latest"])[note]
    repeats = np.maximum(np.bincount(note, rows["repeats"] * rows["latest"])[note], 1)
    is_retired = is_among(rows["note"], list(retired))
    return {
        "rules.identifier": 5 * _identified(m),
        "rules.lookup": 7 * m.coverage**2 * m.wants(Wants.THESE_WORDS),
        "rules.like_documents": -2.0 * _behind_in_words(m),
        "rules.someone_else": -8.0 * m.is_of_others * m.query.is_in_crowd - 5 * m.is_of_a_relation,
        "rules.echo": -12.0 * rows["echo"],
        "rules.retired": -7.0 * is_retired * (m.query.tense in (Tense.PRESENT, Tense.PAST)),
        "strength.feedback": 2 * np.tanh(feedback / 2),
        "strength.repeats": 0.8 * (1 - repeats**-0.5) * (rows["length"] > 1),
        "strength.fading": 0.1 * (retention(rows, micros(m.query.now)) - 1),
    }


def strength(rows: Rows) -> Numbers:
    return np.asarray(np.maximum(rows["repeats"] + 3.0 * rows["feedback"], 0.25))


def retention(rows: Rows, now: int) -> Numbers:
    """From 1 when a note was last said or useful, towards 0: more slowly the stronger it is."""
    idle_days = (now - np.maximum(rows["touched"], rows["at"])).clip(0) / DAY
    return np.asarray(1 / (1 + idle_days / (_FADING_DAYS * strength(rows))))


def same_turn(m: Measures, totals: Numbers) -> Numbers:
    """A turn's best piece goes ahead of its others, so that one long turn cannot fill a reply."""
    _, starts, turn = np.unique(m.addresses >> PIECE_BITS, return_index=True, return_inverse=True)
    return np.asarray(-1.5 * (totals < np.maximum.reduceat(totals, starts)[turn]))


def bridged(m: Measures, belief: Numbers) -> Numbers:
    """0 to 1, for a note that shares a rare name with a likely one that leaves something open."""
    promise = np.zeros(len(belief))
    for bridge in m.bridges:
        is_seed = m.addresses == bridge.seed
        others = (m.addresses[:, None] == bridge.holders).any(axis=1) & ~is_seed
        left_open = (np.sqrt(belief / belief.max()) * (1 - m.coverage)) @ is_seed
        promise = np.maximum(promise, others * left_open / np.sqrt(len(bridge.holders) - 1))
    return promise


def second_hop(promise: Numbers, totals: Numbers) -> Numbers:
    """The note that may complete the best one stays near it, even with no word of the query."""
    lift = np.zeros(len(totals))
    if len(promising := np.flatnonzero(promise >= _PROMISING)):
        chosen = promising[totals[promising].argmax()]
        lift[chosen] = max(totals.max() - 1.5 - totals[chosen], 0)
    return lift


def _behind_in_words(m: Measures) -> Numbers:
    """Keyed turns, such as a file for each person, may be alike in all but a name."""
    is_keyed = m.rows["key"] != 0
    matched = m.coverage * m.meaning.clip(0, 1) * is_keyed
    return np.asarray((matched.max() - matched) * is_keyed)


def _identified(m: Measures) -> Numbers:
    """The share of the question's identifiers that a note has whole."""
    wanted = [term in m.query.identifiers for term in m.query.terms]
    return np.asarray((m.own[:, np.array(wanted, np.bool_)] > 0).sum(axis=1) / max(sum(wanted), 1))
