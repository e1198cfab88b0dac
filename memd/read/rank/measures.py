"""A question's candidates, and the measures of them that several features share."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from memd.inference.embedder import Embedded, unit_rows
from memd.read.query import Query, Wants
from memd.read.retrieve.gather import Candidates
from memd.read.retrieve.matches import Numbers, session_start, turn_range
from memd.store.addresses import PIECE_BITS, SESSION_SHIFT
from memd.store.records.rows import ROLES, Mask, is_among
from memd.text.traits import Trait

Features = dict[str, Numbers]
Places = NDArray[np.intp]
"""Indexes into the candidates."""

# A session is a conversation when this share of its turns answer another.
_FEWEST_EXCHANGES = 0.2
# Cosines that differ by less than this are not stretched to fill the scale.
_LEAST_SPREAD = 0.25
# What two or three notes have in common is their subject, and must not be taken for background.
_UNSEEN_CANDIDATES = 8
_BESIDE = 0.5


class Measures:
    """There is at least one candidate, and they are in order of `addresses`."""

    def __init__(self, query: Query, embedded: Embedded, candidates: Candidates) -> None:
        self.query = query
        self.rows = rows = candidates.rows
        self.matches = matches = candidates.matches
        self.bridges, self.links = candidates.bridges, candidates.links
        self.addresses = candidates.time_order.by_time(rows["address"].astype(np.int64))
        self.traits = rows["traits"]
        self.voices = rows["speaker"] + rows["role"]
        self.is_agent = rows["role"] != ROLES.index("user")
        # The question itself may have been published, and must not set the scale for its answers.
        self.may_answer = ~(rows["echo"] | self.has(Trait.ONLY_ASKS))

        self.trust = float(embedded.readable[0]) ** 2 * rows["readable"].astype(np.float64)
        """How far vectors count. Where the model cannot read, words decide alone."""
        self.cosine = rows.vectors @ embedded.vectors[0] * self.trust
        asked, vectors = embedded.vectors, rows.vectors
        if lens := candidates.lens:
            asked, vectors = lens.question(asked), lens(vectors)
        self.on_matter = vectors @ asked[0] * self.trust
        """The cosine through the embedder's lens, if it has one."""
        self.meaning = self.above_the_rest(self.on_matter)
        mean = vectors.sum(axis=0) / (len(rows) + _UNSEEN_CANDIDATES)
        self.generic = vectors @ mean * self.trust
        # What all candidates have in common tells none of them apart.
        self.centred = unit_rows(vectors - mean)

        self.own = matches.in_note(self.addresses)
        self.coverage = matches.coverage(self.own)

        self.turn = turn_range(self.addresses, 0, 0)
        self.before = turn_range(self.addresses, -1, -1)
        self.in_turn, self.in_before = matches.between(*self.turn), matches.between(*self.before)
        """How strongly each term occurs in each candidate's turn, and in the one before."""
        self.reach = self._is_in_conversation() | self.has(Trait.POINTS_BACK)
        """Whether the turns around a note bear on it. In a list of facts they do not."""
        start = session_start(self.addresses)
        self.session = np.where(self.reach, (start, start + (1 << SESSION_SHIFT)), self.turn)
        self.is_reply = self.total(self.has(Trait.ASKS), *self.before) > 0
        self.peaks = np.exp(4 * self.meaning) * ~rows["echo"]
        """A sum of these over a stretch of turns is led by its best match."""

    def _is_in_conversation(self) -> Mask:
        """Whether voices alternate in each candidate's session, as far as the candidates show."""
        _, session = np.unique(self.addresses >> SESSION_SHIFT, return_inverse=True)
        is_next = np.diff(self.addresses >> PIECE_BITS) == 1
        is_exchange = is_next & ((self.voices[1:] != self.voices[:-1]) | self.has(Trait.ASKS)[:-1])
        balance = np.bincount(session[1:], is_exchange - _FEWEST_EXCHANGES * is_next, len(session))
        return np.asarray(balance[session] >= 0)

    @cached_property
    def is_of_others(self) -> Mask:
        """Where the question names a speaker: the notes in which somebody else speaks of themself.

        In a crowd that is whatever the others say without naming that speaker.
        """
        query, speakers = self.query, self.rows["speaker"]
        if not query.speakers:
            return np.zeros(len(speakers), np.bool_)
        is_name = np.array([term in query.name_terms for term in query.terms], np.bool_)
        is_other = (speakers != 0) & ~is_among(speakers, query.speakers) & ~self.is_agent
        is_about_self = self.has(Trait.FIRST_PERSON) & ~self.has(Trait.ADDRESSES)
        # A name that is spelled in lower case keeps its weight, since it may be a plain word.
        is_surely_named = query.is_in_crowd and 0 in query.terms.values()
        mentions = self.own[:, is_name].any(axis=1)
        return np.asarray(is_other & ~mentions & (is_about_self | is_surely_named))

    @cached_property
    def is_of_a_relation(self) -> Mask:
        """The notes that only look like an answer, as "my sister lives…" to "where do I live?"."""
        is_look_alike = self.has(Trait.OF_A_RELATION) & (self.coverage > 0)
        return np.asarray(is_look_alike & self.wants(Wants.OWN_FACT))

    def has(self, trait: Trait) -> Mask:
        return np.asarray(self.traits & trait.value != 0)

    def wants(self, want: Wants) -> bool:
        return want in self.query.wants

    def scaled(self, values: Numbers, least: float = 1e-9) -> Numbers:
        peak = max(float(values.max(initial=0, where=self.may_answer)), least)
        return np.minimum(values / peak, 1.25)

    def above_the_rest(self, cosines: Numbers) -> Numbers:
        """1 for the best, and 0 for one that is as near as unrelated candidates are."""
        floor = np.partition(cosines, len(cosines) // 4)[len(cosines) // 4]
        floor *= len(cosines) / (len(cosines) + _UNSEEN_CANDIDATES)
        return self.scaled(cosines - floor, _LEAST_SPREAD)

    def total(
        self, values: Numbers | Mask, low: NDArray[np.int64], high: NDArray[np.int64]
    ) -> Numbers:
        """The sum of `values` over the candidates in each range of addresses."""
        totals, find = np.concatenate([[0], values.cumsum()]), self.addresses.searchsorted
        return np.asarray(np.maximum(totals[find(high)] - totals[find(low)], 0.0))

    def likeness(self, leaders: Places) -> Numbers:
        """A row for each leader: how like it each candidate is, beyond what all have in common."""
        return np.asarray(self.centred[leaders] @ self.centred.T * self.trust)

    def likeness_of_exchanges(self, leaders: Places) -> Numbers:
        """The same, with the turns beside each counted in. A reply often names what was meant."""
        # For the turn before and the turn after: where its candidates start, and where they end.
        edges = self.addresses.searchsorted([self.before, turn_range(self.addresses, 1, 1)])
        counts = (edges[:, 1] - edges[:, 0]).sum(axis=0)
        share = _BESIDE * self.reach / np.sqrt(np.maximum(counts, 1))
        places = np.arange(len(self.rows))
        starts, ends = edges[:, :, leaders, None].swapaxes(0, 1)
        mixes = ((starts <= places) & (places < ends)).any(axis=0) * share[leaders, None]
        mixes[np.arange(len(leaders)), leaders] = 1
        alike = unit_rows(mixes.astype(np.float32) @ self.centred) @ self.centred.T
        totals = np.pad(alike.cumsum(axis=1), ((0, 0), (1, 0)))
        around = (totals[:, edges[:, 1]] - totals[:, edges[:, 0]]).sum(axis=1)
        return np.asarray((alike + share * around) * self.trust)


def shares(totals: Numbers) -> Numbers:
    """Totals as chances that add up to 1."""
    odds = np.exp(totals - totals.max())
    return np.asarray(odds / odds.sum())
