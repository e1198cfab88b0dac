"""Fitting the two networks that order candidates, to lists of them.

The loss of an answer is that of a softmax between its candidates and all the wrong ones.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness.quality.descent import Floats, descend
from harness.quality.networks import Learner, mean_of
from memd.read.rank.measures import Places
from memd.read.rank.network import Network
from memd.read.rank.threads import LEAST_LOG_CHANCE, MOST_LOG_ODDS, ON_SUBJECT

_SUBJECT_UNITS, _THREAD_UNITS = 13, 7
_FITS, _BATCH, _PASSES = 4, 64, 14
_RATE, _DECAY = 0.03, 0.05
_GIVING_UP = 0.2
"""An answer counts for less when it is hopeless, so that those just out of reach decide."""
_SELDOM = -4.0
"""The log odds that one note follows another, before anything is learnt."""
_USUAL_LOG_CHANCES = -8.0, -4.0


class Sample(NamedTuple):
    """One question's candidates."""

    subject: Floats
    """A row for each candidate, and a column for each feature."""
    fixed: Floats
    """The part of each total that is not fitted."""
    leaders: Places
    followers: Places
    pairs: Floats
    """A row for each leader with a follower, and a column for each feature."""
    answers: Floats
    """A row for each thing to be found, with 1 for each candidate that gives it."""
    wrong: Floats
    """How much it costs to put each candidate ahead of an answer."""
    importance: float


def fit_order(
    samples: Sequence[Sample], subject: Mapping[str, int], thread: Mapping[str, int]
) -> tuple[Network, Network]:
    """`subject` and `thread` give each column's name, and its sign or 0.

    One fit picks up accidents of its start, and the mean of several does not.
    """
    fits = [_fit(samples, subject, thread, seed) for seed in range(_FITS)]
    return mean_of([first for first, _ in fits]), mean_of([second for _, second in fits])


def _fit(
    samples: Sequence[Sample], subject: Mapping[str, int], thread: Mapping[str, int], seed: int
) -> tuple[Network, Network]:
    pairs = np.concatenate([each.pairs for each in samples])
    pairs = np.column_stack([pairs, np.resize(np.float32(_USUAL_LOG_CHANCES), len(pairs))])
    first = Learner(subject, np.concatenate([s.subject for s in samples]), _SUBJECT_UNITS, seed)
    second = Learner({**thread, ON_SUBJECT: 1}, pairs, _THREAD_UNITS, seed)
    chance = np.random.default_rng(seed)
    order = np.concatenate([chance.permutation(len(samples)) for _ in range(_PASSES)])
    batches = iter(np.array_split(order, steps := len(order) // _BATCH))

    def constrain() -> None:
        first.constrain()
        second.constrain()

    descend(
        [*first.tables, *second.tables],
        lambda: _slopes([samples[n] for n in next(batches)], first, second),
        steps=steps,
        rate=_RATE,
        decay=_DECAY,
        after_step=constrain,
    )
    return first.network(), second.network(_SELDOM)


def _slopes(batch: Sequence[Sample], subject: Learner, thread: Learner) -> list[Floats]:
    """The chances are those of `threads.guess`. Each `by_x` is the slope of the loss by x."""
    sizes = [len(each.fixed) for each in batch]
    question, starts = np.repeat(np.arange(len(batch)), sizes), np.cumsum([0, *sizes[:-1]])
    leaders, followers = np.concatenate(
        [np.add([s.leaders, s.followers], start) for s, start in zip(batch, starts, strict=True)],
        axis=1,
    )

    def summed(values: Floats, places: Places) -> Floats:
        return np.bincount(places, values, len(question))

    totals, back_to_subject = subject.forward(np.concatenate([s.subject for s in batch]), question)
    totals = totals + np.concatenate([each.fixed for each in batch])
    first = np.exp(totals - np.maximum.reduceat(totals, starts)[question])
    first /= summed(first, question)[question]

    logs = np.maximum(np.log(first[followers] + 1e-30), LEAST_LOG_CHANCE)
    pairs = np.column_stack([np.concatenate([s.pairs for s in batch]), logs.astype(np.float32)])
    log_odds, back_to_thread = thread.forward(pairs, question[followers])
    odds = np.exp(np.minimum(log_odds + _SELDOM, MOST_LOG_ODDS))
    stays = 1 / (1 + summed(odds, leaders))
    moves = odds * stays[leaders]
    chances = first * stays + summed(first[leaders] * moves, followers)

    by_chance = np.concatenate(list(map(_by_chance, batch, np.split(chances, starts[1:]))))
    by_first = stays * by_chance + summed(moves * by_chance[followers], leaders)
    by_log_odds = first[leaders] * moves * (by_chance[followers] - by_first[leaders])
    of_thread, by_pair = back_to_thread(by_log_odds / len(batch))
    by_log = by_first * first / len(batch)
    by_log += summed(by_pair[:, -1] * (logs > LEAST_LOG_CHANCE), followers)
    of_subject, _ = back_to_subject(by_log - first * summed(by_log, question)[question])
    return [*of_subject, *of_thread]


def _by_chance(sample: Sample, chances: Floats) -> Floats:
    wrong, right = chances @ sample.wrong + 1e-12, sample.answers @ chances + 1e-12
    pull = (
        sample.importance / len(right) / (wrong + right) * (right / (wrong + right)) ** _GIVING_UP
    )
    return sample.wrong * pull.sum() - (pull * wrong / right) @ sample.answers
