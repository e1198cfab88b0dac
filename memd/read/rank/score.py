"""Scores: how likely each note is to answer the question.

The order compares candidates with each other, so something is always first. A score comes from a
second, smaller sum of measures that are absolute, so that it means the same for every question.
"""

import numpy as np

from memd.read.query import Wants
from memd.read.rank.measures import Features, Measures, Places
from memd.read.rank.network import Network
from memd.read.retrieve.matches import Numbers, turn_range
from memd.store.records.rows import is_among

_LEADING = 3
# The data has too few of these two cases to learn them from.
_HALF_KNOWN = "half_known"
"""It has one word of the question, and another was never said: "bloods", for "blood type"."""
_LOOKED_UP = "looked_up"
"""It has all of the few words that were looked up, so it is what was asked for."""


def evidence(m: Measures, features: Features, totals: Numbers, sources: Places) -> Features:
    """A note that took another's place, as a later version does, matches as well as that one."""
    around = m.matches.between(*turn_range(m.addresses, -2 * m.reach, 2 * m.reach))
    match = {
        "cosine": m.cosine,
        "matter": m.on_matter,
        "own_words": m.coverage,
        "coverage": m.matches.coverage(around),
        "rarity_unreadable": np.tanh(m.coverage * m.matches.information / 10) * (1 - m.trust),
        "speaker": np.maximum(
            features["speaker.named"], is_among(m.rows["speaker"], m.query.speakers)
        ),
        "shared_name": features["bridged"],
        "date": features["dates.named"].clip(0, 1),
    }
    found = {name: np.maximum(values, values[sources]) for name, values in match.items()}
    leading, unsaid = np.argsort(-totals)[:_LEADING], ~m.own.any(axis=0) @ m.matches.weights
    # These tell whether the question has an answer at all.
    in_general = {
        "best_cosine": found["cosine"][leading].max(),
        "best_coverage": found["coverage"][leading].max(),
        "unsaid": unsaid,
        # The more notes there are, the better the best of them matches by mere chance.
        "space_size": np.log10(np.clip(m.matches.notes, 30, 1000) / 30),
    }
    found |= {name: np.full(len(totals), value) for name, value in in_general.items()}
    return found | {
        "question_length": features["question.length"],
        _HALF_KNOWN: m.coverage * unsaid,
        "behind": totals.max() - totals,
        _LOOKED_UP: np.where(np.isclose(m.coverage, 1) & m.wants(Wants.THESE_WORDS), 1.0, 0.0),
    }


def score(
    found: Features,
    network: Network,
    best_first: Places,
    successions: list[tuple[int, int]],
) -> Numbers:
    """In order, and never rising. No superseded note scores more than its successor."""
    odds = network(found) - 5 * found[_HALF_KNOWN]
    odds = np.where(found[_LOOKED_UP], np.maximum(odds, 2), odds)
    tie_break = found["behind"][best_first] / 20
    odds[best_first] = falling(odds[best_first]) - tie_break
    for older, newer in sorted(successions, key=lambda pair: -odds[pair[0]]):
        odds[newer] = max(odds[newer], odds[older])
    ordered = np.maximum.accumulate(odds[best_first][::-1])[::-1]
    return np.asarray(1 / (1 + np.exp(-ordered)))


def falling(values: Numbers) -> Numbers:
    """The nearest sequence that never rises: each stretch that does is replaced by its mean."""
    means: list[float] = []
    sizes: list[int] = []
    for mean in values.tolist():
        size = 1
        while means and means[-1] < mean:
            more = sizes.pop()
            mean, size = (means.pop() * more + mean * size) / (more + size), more + size
        means.append(mean)
        sizes.append(size)
    return np.repeat(means, sizes)
