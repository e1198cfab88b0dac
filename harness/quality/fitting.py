"""From questions and their candidates to the ranker's weights."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.quality.datasets import AGENTS_AT_WORK, CHAINS, EVERYDAY, TECHNICAL, Question
from harness.quality.descent import Floats, descend
from harness.quality.listwise import Sample, fit_order
from harness.quality.networks import Learner, mean_of
from memd.inference.embedder import Embedded
from memd.read.query import Query
from memd.read.rank.features import measure
from memd.read.rank.measures import Measures
from memd.read.rank.network import Network
from memd.read.rank.order import WEIGHTS, Weights, order
from memd.read.rank.rules import rules
from memd.read.rank.threads import pair_up
from memd.read.retrieve.gather import Candidates
from memd.store.addresses import PIECE_BITS

# Which way each feature may push. One with 0 may do either.
SUBJECT = {
    "meaning.cosine": 1,
    "meaning.matter": 1,
    "meaning.generic": -1,
    "neighbours.meaning": 1,
    "neighbours.question": 1,
    "words.around": 1,
    "words.first_mention": 1,
    "speaker.named": 1,
    "speaker.agent": -1,
    "speaker.long_turn": 1,
    "dates.named": 1,
    "dates.latest": 1,
    "answer.type": 1,
    "style.length": 1,
    "style.tells": 1,
    "style.change": 0,
    "session.likely": 1,
    "session.run_up": -1,
    "question.length": 0,
    "question.names_speaker": 0,
    "question.tense": 0,
}
THREAD = {
    "thread.alike": 1,
    "thread.linked": 1,
    "thread.reworded": 1,
    "thread.leader": 1,
    "style.change": 1,
    "speaker.named": -1,
    "question.length": -1,
}
SCORE = {
    "cosine": 1,
    "matter": 1,
    "own_words": 1,
    "coverage": 1,
    "rarity_unreadable": 1,
    "speaker": 1,
    "shared_name": 1,
    "date": 1,
    "best_cosine": 1,
    "best_coverage": 1,
    "unsaid": -1,
    "question_length": 0,
    "space_size": -1,
    "behind": -1,
}

_CANDIDATES = 100
_MOST_ANSWERS = 4
# The chains count for less, because the kinds model has seen their sentences.
_OWN_SETS = {EVERYDAY.name: 1.2, CHAINS.name: 0.3, TECHNICAL.name: 1.7, AGENTS_AT_WORK.name: 1.2}
# In the histories any of a question's evidence will do, and it should be among the first three.
# Elsewhere all of it should be among the first ten, so a wrong candidate costs less.
_HISTORY_KINDS = {"current": 1.0, "distinct": 1.7, "past": 1.0, "fact": 1.5, "implicit": 0.6}
_WRONG_IN_HISTORY, _WRONG, _STALE = 0.25, 0.03, 1.5
_LEADING = 3
_UNRELATED = 0.2
_STRAY, _NEVER_SAID = 1.0, 5.0
_SCORE_UNITS = 9


class Case(NamedTuple):
    """A question, asked of a space."""

    source: str
    """The data set."""
    fold: int
    question: Question
    query: Query
    embedded: Embedded
    candidates: Candidates
    evidence: list[int]
    """Turns, oldest first, whether or not they are among the candidates."""
    stale: list[int]

    @property
    def turns(self) -> NDArray[np.int64]:
        return self.candidates.rows["address"].astype(np.int64) >> PIECE_BITS


class Fitter:
    def __init__(self, cases: Sequence[Case]) -> None:
        cases = [case for case in cases if len(case.candidates.rows)]
        self._unanswerable = [case for case in cases if not case.evidence]
        # A question that names only a time is not the ranker's to answer.
        answerable = [c for c in cases if c.evidence and c.question.category != "time"]
        sizes = Counter(case.source for case in answerable)
        # A small set counts for more than its size, so that a large one cannot drown it.
        balance = {name: min(80 / size**0.5, 8) for name, size in sizes.items()} | _OWN_SETS
        self._samples = [
            (case, _sample(case, balance[case.source] * _HISTORY_KINDS.get(category, 1)))
            for case in answerable
            for category in [case.question.category]
        ]

    def order(self, learn: Callable[[Case], bool], without: Collection[str] = ()) -> Weights:
        """The networks that order candidates, fitted on the cases that `learn` accepts."""
        subject, thread = ([name not in without for name in each] for each in (SUBJECT, THREAD))
        samples = [
            sample._replace(subject=sample.subject[:, subject], pairs=sample.pairs[:, thread])
            for case, sample in self._samples
            if learn(case) and len(sample.answers)
        ]
        signs = ({n: s for n, s in each.items() if n not in without} for each in (SUBJECT, THREAD))
        return Weights(*fit_order(samples, *signs), WEIGHTS.score)

    def weights(self, learn: Callable[[Case], bool]) -> Weights:
        """Scores tell evidence from the notes far behind it, and from the best where none is."""
        weights = self.order(learn)
        weighted = [(case, sample.importance) for case, sample in self._samples]
        weighted += [(case, _unanswerable(case)) for case in self._unanswerable]
        examples, labels, importance = [], [], []
        for case, weight in weighted:
            if not learn(case) or case.query.is_small_talk or case.question.category == "implicit":
                continue
            best, _, found, _, _ = order(case.query, case.embedded, case.candidates, weights)
            table = np.stack([found[name] for name in SCORE], axis=1)
            is_right = np.isin(case.turns[best], case.evidence)
            if case.evidence:
                wrong = best[~is_right & ~np.isin(case.turns[best], case.stale)]
                groups = [(best[:10][is_right[:10]], True, 2), (wrong[10:40], False, 0.2)]
                # These rank well only because they stand beside a good note.
                is_idle = (found["own_words"] == 0) & (found["cosine"] < _UNRELATED)
                groups.append((wrong[:10][is_idle[wrong[:10]]], False, 0.5))
                # Elsewhere a note near the top may be on the subject, though it is not evidence.
                if case.source == CHAINS.name and case.question.category == "fact":
                    groups.append((wrong[:_LEADING], False, 10))
            else:
                groups = [(best[:_LEADING], False, 3)]
            for rows, label, share in groups:
                examples.append(table[rows])
                labels += [label] * len(rows)
                importance += [weight * share / max(len(rows), 1)] * len(rows)
        score = _fit_score(np.concatenate(examples), np.array(labels), np.array(importance))
        return weights._replace(score=score)


def _sample(case: Case, importance: float) -> Sample:
    m = Measures(case.query, case.embedded, case.candidates)
    fixed = np.sum(list(rules(m, case.candidates.retired).values()), axis=0)
    subject = measure(m, fixed)
    likely, places = np.log(subject.belief + 1e-30), np.full(len(fixed), -1)
    leaders = followers = subject.leaders[:0]
    table = np.zeros((0, len(THREAD)))
    if pairs := pair_up(m, subject):
        leaders, followers, found = pairs
        table, promise = np.stack([found[name] for name in THREAD], axis=1), np.zeros(len(fixed))
        np.maximum.at(promise, followers, 2 * found["style.change"] + 6 * found["thread.alike"])
        likely += promise
    likely[subject.leaders] = np.inf
    kept = np.argsort(-likely)[:_CANDIDATES]
    places[kept], turns = np.arange(len(kept)), case.turns[kept]
    is_paired = places[followers] >= 0

    is_history = case.question.category in _HISTORY_KINDS
    answers = turns == np.array(case.evidence)[:, None]
    is_right = answers.any(axis=0)
    answers = is_right[None] if is_history else answers
    wrong = _WRONG_IN_HISTORY if is_history else _WRONG
    return Sample(
        np.stack([subject.features[name] for name in SUBJECT], axis=1, dtype=np.float32)[kept],
        fixed[kept],
        places[leaders[is_paired]],
        places[followers[is_paired]],
        table[is_paired].astype(np.float32),
        answers[answers.any(axis=1)][:_MOST_ANSWERS],
        np.where(np.isin(turns, case.stale), _STALE, wrong) * ~is_right,
        importance,
    )


def _fit_score(examples: Floats, labels: NDArray[np.bool_], importance: Floats) -> Network:
    learner, chance = Learner(SCORE, examples, _SCORE_UNITS, 0), np.random.default_rng(0)
    drawn = iter(chance.choice(len(labels), (800, 512), p=importance / importance.sum()))

    def slopes() -> list[Floats]:
        rows = next(drawn)
        odds, backward = learner.forward(examples[rows], range(len(rows)))
        return backward((1 / (1 + np.exp(-odds)) - labels[rows]) / len(rows))[0]

    descend(learner.tables, slopes, steps=800, rate=0.03, decay=0.01, after_step=learner.constrain)
    return mean_of([learner.network()])


def _unanswerable(case: Case) -> float:
    """A question near to what was said is rarer than a stray in the data, and teaches more."""
    return _STRAY if case.question.category == "stray" else _NEVER_SAID
