"""Which notes come first when the profile cannot hold them all. Nothing here reads Redis.

Every figure is in log odds, so they add up. Their sizes were checked by cross-validation on the
histories that the worth model is fitted on.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memd.inference.embedder import Vectors
from memd.store.addresses import CLOCK_SLACK
from memd.store.indexes import profile as lists
from memd.store.records.labels import change_chances
from memd.store.records.rows import Rows
from memd.store.times import DAY

Figures = NDArray[np.floating]

PROBABLY_CHANGED = 0.5

_FIRM = 0.4
_FURTHER_SENTENCE = 1.5
_AGE = 0.7
_HALF_LIFE = 180 * DAY
_CHANGED = 2.5
_SAME_SUBJECT = (0.35, 0.6)
_BEARING = 14
_BEARING_OF_A_STATE = 8


def precedence(grades: NDArray[np.uint8]) -> Figures:
    """Missing a rule or a constraint does more harm than missing a state of the same worth."""
    worths = lists.worths(grades)
    return np.asarray(np.log((worths + 0.01) / (1.01 - worths)) + _FIRM * lists.are_firm(grades))


_GRADES = np.array(lists.GRADES, np.uint8)
_PRECEDENCE = dict(zip(lists.GRADES, precedence(_GRADES).tolist(), strict=True))
_SURE = frozenset(_GRADES[lists.worths(_GRADES) >= 1].tolist())


def precedence_in_note(grades: bytes) -> list[float]:
    """A note's best sentence mostly has its point, unless its kind was given for all of them."""
    places = [_PRECEDENCE[grade] for grade in grades]
    best = places.index(max(places))
    return [
        place if index == best or grades[index] in _SURE else place - _FURTHER_SENTENCE
        for index, place in enumerate(places)
    ]


class Chosen(NamedTuple):
    """Some notes, best first."""

    places: NDArray[np.intp]
    added: Figures
    """What each adds to the precedence of its sentences."""
    changed: Figures
    """The chance that a later note of its speaker has changed it."""


def choose_notes(
    rows: Rows, grades: NDArray[np.uint8], request: Vectors | None, now: int, count: int
) -> Chosen:
    """`request` is a query's vector, moved towards what bears on it."""
    is_firm = lists.are_firm(grades)
    times = np.where(rows["at"] > now + CLOCK_SLACK, np.iinfo(np.int64).min // 2, rows["at"])
    # Age counts from the newest note, so that an idle space keeps its order.
    faded = 1 - 0.5 ** ((times.max() - times) / _HALF_LIFE)
    # Among equally sure rules the newest goes first, and nothing else lowers one.
    at_best = -np.where(is_firm, 0.01, _AGE) * faded
    if request is not None:
        # A state that is near the query will be among the recalled lines anyway.
        weights = np.where(is_firm, _BEARING, _BEARING_OF_A_STATE)
        at_best += weights * np.maximum(rows.vectors @ request, 0)

    # Looking for changes is the dear part. One only lowers a note, so only leaders are checked.
    own, changed, is_unchecked = precedence(grades), np.zeros(len(rows)), ~is_firm
    while True:
        added = at_best - _CHANGED * changed
        order = np.argsort(-own - added, kind="stable")
        if not is_unchecked[best := order[:count]].any():
            return Chosen(best, added[best], changed[best])
        leaders = order[is_unchecked[order]][:count]
        changed[leaders], is_unchecked[leaders] = _changed(rows, times, leaders), False


def _changed(rows: Rows, times: NDArray[np.int64], which: NDArray[np.intp]) -> Figures:
    chances = change_chances(rows["traits"])
    changes = np.flatnonzero(chances > 0.3)
    low, high = _SAME_SUBJECT
    alike = np.clip((rows.vectors[which] @ rows.vectors[changes].T - low) / (high - low), 0, 1)
    alike *= times[which, None] < times[changes]
    alike *= rows["speaker"][which, None] == rows["speaker"][changes]
    return np.asarray((alike * chances[changes]).max(axis=1, initial=0))
