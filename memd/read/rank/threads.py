"""Guessing what a likely answer has since become, or was before.

"I moved to Manchester" has no word of "Where do I live?", so it cannot win on its own match. But
"I live in Leeds" matches well, and the move probably follows it. Each leading candidate therefore
hands part of its chance of being the answer to the notes that probably follow it. A question about
an earlier state hands it back in time instead. Such a guess changes only the order.
"""

from typing import NamedTuple

import numpy as np

from memd.read.query import Wants
from memd.read.rank.features import Subject
from memd.read.rank.measures import Features, Measures, Places, shares
from memd.read.rank.network import Network
from memd.read.retrieve.matches import Numbers
from memd.read.tense import Tense
from memd.store.addresses import PIECE_BITS, SESSION_SHIFT
from memd.store.records.labels import change_chances
from memd.store.times import DAY

ON_SUBJECT = "on_subject"
"""The follower's own chance of being the answer, which is known only when totals are."""
LEAST_LOG_CHANCE, MOST_LOG_ODDS = -15.0, 20.0
_ANNOUNCES = 0.5
"""The chance from which a note is taken to announce a change."""
_CORRECTED_TURNS, _LONGEST_CORRECTION = 2, 8
_LEAST_ALIKE = 0.08
_LOOK_ALIKE = 0.3
_NAMING = 0.22
"""The share of a question's words that is enough to tell two look-alikes apart."""


class Pairs(NamedTuple):
    """Each pair is a leader, and a candidate that may follow it."""

    leaders: Places
    followers: Places
    features: Features


class Guess(NamedTuple):
    gains: Numbers
    """What each candidate's total gains or loses."""
    sources: Places
    """For each candidate, the leader that it stands for. Mostly that is itself."""


def pair_up(m: Measures, subject: Subject) -> Pairs | None:
    """None for a question that asks for no version in particular, or if nothing may follow."""
    is_one_word = m.wants(Wants.THESE_WORDS) and len(m.query.terms) == 1
    if is_one_word or m.query.tense not in (Tense.PRESENT, Tense.EARLIER):
        return None
    rows, leaders = m.rows, subject.leaders
    later = rows["at"] - rows["at"][leaders, None]
    is_newer = np.where(later == 0, rows["serial"] > rows["serial"][leaders, None], later > 0)
    change = change_chances(m.traits).astype(np.float64)
    if m.query.tense is Tense.EARLIER:
        is_newer, change = ~is_newer, change[leaders, None]

    sessions = m.addresses >> SESSION_SHIFT
    is_apart = (sessions != sessions[leaders, None]) | (abs(later) > DAY)
    restates = (m.voices == m.voices[leaders, None]) & (change >= _ANNOUNCES)
    turns_apart = abs(m.turn[0] - m.turn[0][leaders, None]) >> PIECE_BITS
    possible = is_newer & (is_apart | restates) & (turns_apart > 0)
    # However surely a note announces a change, something must tie it to the leader.
    alike, linked = m.likeness(leaders), _linked(m, leaders)
    # "No, make it 20" is too short to be like anything. A longer message has its own subject.
    is_beside = turns_apart <= _CORRECTED_TURNS
    corrects = restates & ~is_apart & is_beside & (rows["length"] <= _LONGEST_CORRECTION)
    possible &= (alike >= _LEAST_ALIKE) | (linked > 0) | corrects
    # A key says exactly what a turn is a version of.
    is_free = (rows["key"] == 0) & m.may_answer & ~m.is_of_a_relation
    possible &= is_free & is_free[leaders, None] & ~rows["generated"]

    has = (m.in_turn > 0).astype(np.float64)
    dropped = (has[leaders] * m.matches.weights) @ (1 - has).T
    # Two medicines look like versions of one fact, until the question names one of them.
    possible &= (alike < _LOOK_ALIKE) | (dropped < _NAMING) | (change >= _ANNOUNCES)
    if not possible.any():
        return None
    features = {
        # Turns side by side have their exchanges in common, whatever they say.
        "thread.alike": np.where(is_beside & ~corrects, alike, m.likeness_of_exchanges(leaders)),
        "thread.linked": linked,
        # A change seldom repeats the words of what it changes.
        "thread.reworded": dropped * change,
        # What follows a poor answer is a poorer one.
        "thread.leader": m.on_matter[leaders, None],
        "style.change": change,
        "speaker.named": subject.features["speaker.named"][leaders, None],
        "question.length": subject.features["question.length"],
    }
    leading, following = np.nonzero(possible)
    found = {
        name: np.broadcast_to(table, possible.shape)[leading, following]
        for name, table in features.items()
    }
    return Pairs(leaders[leading], following, found)


def _linked(m: Measures, leaders: Places) -> Numbers:
    notes = m.rows["note"]
    rows = {note: row for row, note in enumerate(notes[leaders].tolist())}
    columns = {note: column for column, note in enumerate(notes.tolist())}
    linked = np.zeros((len(leaders), len(notes)))
    for link in m.links:
        for one, other in (link.older, link.newer), (link.newer, link.older):
            if one in rows and other in columns:
                linked[rows[one], columns[other]] = 1
    return linked


def guess(totals: Numbers, pairs: Pairs, network: Network) -> Guess:
    chances, places = np.maximum(shares(totals), 1e-30), np.arange(len(totals))
    on_subject = np.maximum(np.log(chances[pairs.followers]), LEAST_LOG_CHANCE)
    # The odds of each candidate following a leader, against 1 for nothing following it.
    odds = np.exp(np.minimum(network(pairs.features | {ON_SUBJECT: on_subject}), MOST_LOG_ODDS))
    kept = chances / (1 + np.bincount(pairs.leaders, odds, len(totals)))
    leaders, row = np.unique(pairs.leaders, return_inverse=True)
    handed = np.zeros((len(leaders), len(totals)))
    handed[row, pairs.followers] = kept[pairs.leaders] * odds
    received = handed.sum(axis=0)
    # Only a leader's likeliest follower stands for it. The others are long shots.
    givers = handed.argmax(axis=0)
    is_likeliest = handed.argmax(axis=1)[givers] == places
    sources = np.where(is_likeliest & (received > kept), leaders[givers], places)
    return Guess(np.log((kept + received) / chances), sources)
