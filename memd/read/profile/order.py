"""Which notes come first when the profile cannot hold them all. Nothing here reads Redis.

Every figure is in log odds, so they add up. Their sizes were checked by cross-validation on the
histories that the worth model is fitted on.
"""

import numpy as np
from numpy.typing import NDArray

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


def adjustments(
    rows: Rows,
    is_firm: NDArray[np.bool_],
    changed: Figures,
    request: NDArray[np.float32] | None,
    now: int,
) -> Figures:
    """What each note adds to the precedence of its sentences.

    `request` is a query's vector, moved towards what bears on it.
    """
    times = _times(rows, now)
    # Age counts from the newest note, so that an idle space keeps its order.
    faded = 1 - 0.5 ** ((times.max() - times) / _HALF_LIFE)
    # Among equally sure rules the newest goes first, and nothing else lowers one.
    added = -np.where(is_firm, 0.01 * faded, _AGE * faded + _CHANGED * changed)
    if request is not None:
        # A state that is near the query will be among the recalled lines anyway.
        weights = np.where(is_firm, _BEARING, _BEARING_OF_A_STATE)
        added += weights * np.maximum(rows.vectors @ request, 0)
    return np.asarray(added)


def chances_of_change(rows: Rows, others: Rows, now: int) -> Figures:
    """For each row: how likely it is that a later one of `others`, by its speaker, changed it."""
    others = others.take(change_chances(others["traits"]) > 0.3)
    if not len(others):
        return np.zeros(len(rows))
    low, high = _SAME_SUBJECT
    alike = np.clip((rows.vectors @ others.vectors.T - low) / (high - low), 0, 1)
    alike *= _times(rows, now)[:, None] < _times(others, now)
    alike *= rows["speaker"][:, None] == others["speaker"]
    return np.asarray((alike * change_chances(others["traits"])).max(axis=1), np.float64)


def _times(rows: Rows, now: int) -> NDArray[np.int64]:
    """A note that is dated far ahead counts as the oldest."""
    return np.where(rows["at"] > now + CLOCK_SLACK, -(2**62), rows["at"])
