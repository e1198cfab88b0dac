"""Where a question's terms occur, and BM25 for any stretch of a conversation.

Addresses sort by session, turn and piece. So a note, a turn, the turns around it and a session
are each a range, and running totals over the postings score any range with one subtraction.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memd.read.query import Query
from memd.store.addresses import PIECE_BITS, SESSION_SHIFT
from memd.store.indexes.postings import TERM, Postings
from memd.store.records.state import State
from memd.store.times import DAY

Numbers = NDArray[np.float64]
Positions = NDArray[np.int64]
"""Addresses, signed so that they can be subtracted."""
Offset = Positions | int

_K1 = 1.2
_B = 0.5
# In a space of three notes, a word that two of them have is not yet known to be common.
_UNSEEN_NOTES = 50


class Matches:
    """Methods that return a table give a row for each address and a column for each term."""

    def __init__(self, query: Query, lists: Sequence[Postings], state: State) -> None:
        """`lists` has one list for each term, then perhaps another for each in past versions."""
        width = len(query.terms)
        columns = np.arange(len(lists)) % max(width, 1)
        counts = np.bincount(columns, [found.total for found in lists], width)
        notes = np.maximum(state.size.occurrences, counts) + _UNSEEN_NOTES
        rarity = np.log1p((notes - counts + 0.5) / (counts + 0.5)) * list(query.terms.values())
        self.notes = state.size.occurrences
        self.information = max(float(rarity.sum()), 1e-9)
        self.weights: Numbers = rarity / self.information
        """Each term's share of the question."""

        entries = np.frombuffer(b"".join([found.entries.tobytes() for found in lists]), TERM)
        self.addresses, first, row = np.unique(
            entries["address"].astype(np.int64), return_index=True, return_inverse=True
        )
        self.days = entries["day"][first].astype(np.int64)
        self.fingerprints = entries["note"][first]

        column = np.repeat(columns, [len(found.entries) for found in lists])
        usual_length = max(state.size.length, 1) / max(state.size.occurrences, 1)
        strength = saturate(entries["count"] / (1 - _B + _B * entries["length"] / usual_length))
        self.scores: NDArray[Any] = np.bincount(row, strength * self.weights[column], len(first))
        """The BM25 of each of `addresses`."""
        self._totals = np.zeros((len(first) + 1, width))
        self._totals[row + 1, column] = strength
        np.cumsum(self._totals, axis=0, out=self._totals)

    def moved(self, addresses: Positions) -> "Matches":
        """The same, with each of `self.addresses` at another address."""
        other, order = copy(self), np.argsort(addresses)
        other.addresses, other.scores = addresses[order], self.scores[order]
        other.days, other.fingerprints = self.days[order], self.fingerprints[order]
        other._totals = np.zeros_like(self._totals)
        np.cumsum(np.diff(self._totals, axis=0)[order], axis=0, out=other._totals[1:])
        return other

    def between(self, low: Positions, high: Positions) -> Numbers:
        """How strongly each term occurs from each `low` up to, but not at, each `high`."""
        totals, find = self._totals, self.addresses.searchsorted
        return totals.take(find(high), axis=0) - totals.take(find(low), axis=0)

    def in_note(self, addresses: Positions) -> Numbers:
        return self.between(addresses, addresses + 1)

    def in_turns(self, addresses: Positions, first: Offset, last: Offset) -> Numbers:
        return self.between(*turn_range(addresses, first, last))

    def in_session(self, addresses: Positions) -> Numbers:
        start = session_start(addresses)
        return self.between(start, start + (1 << SESSION_SHIFT))

    def around(self, addresses: Positions, reach: NDArray[np.bool_] | bool = True) -> Numbers:
        """The BM25 of the five turns around each address, where the note and its prompt lead."""
        near = self.in_turns(addresses, -2 * reach, 2 * reach)
        near += 0.4 * self.in_turns(addresses, -1 * reach, 0)
        return self.bm25(0.5 * near + 0.3 * self.in_note(addresses))

    def bm25(self, table: Numbers) -> Numbers:
        return saturate(table) @ self.weights

    def coverage(self, table: Numbers) -> Numbers:
        """The share of the question that is there at all."""
        return np.asarray((table > 0) @ self.weights)


def saturate(count: Numbers) -> Numbers:
    return count * (_K1 + 1) / (count + _K1)


def turn_range(addresses: Positions, first: Offset, last: Offset) -> tuple[Positions, Positions]:
    """The turns from `first` to `last`, counted from each address's own."""
    turn = addresses >> PIECE_BITS
    return turn + first << PIECE_BITS, turn + last + 1 << PIECE_BITS


def session_start(addresses: Positions) -> Positions:
    return addresses >> SESSION_SHIFT << SESSION_SHIFT


def closeness_in_time(spans: Sequence[tuple[int, int]], times: Positions) -> Numbers:
    """1 for a time within a span, fading day by day over about a week on either side."""
    closeness = np.zeros(len(times))
    for start, over in spans:
        days_outside = np.maximum(np.maximum(start - 1 - times, times - over) // DAY + 1, 0)
        closeness = np.maximum(closeness, np.exp(-days_outside / 7))
    return closeness


def relative(values: Numbers) -> Numbers:
    return values / max(float(values.max(initial=0)), 1e-9)
