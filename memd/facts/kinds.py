"""Labelling each sentence of a piece, and the one step at which labels enter and leave a space."""

from collections.abc import Sequence
from itertools import compress, islice

import numpy as np
from numpy.typing import NDArray

from memd.facts.headings import under_headings
from memd.facts.profile import count_grade, grade_sentences, is_speech
from memd.inference.embedder import Vectors
from memd.inference.kinds.head import Chances, head_for, words_head
from memd.inference.kinds.worth import worths
from memd.store.draft import Draft
from memd.store.records import labels
from memd.store.records.labels import KINDS, LEAST_WORTH, Label
from memd.store.records.notes import Occurrence
from memd.store.records.rows import Row
from memd.store.records.turns import TurnRecord
from memd.text.sentences import sentences

# Advice and reference text sound like rules, but seldom are.
_RARELY = 0.1


def label_texts(
    texts: Sequence[str],
    embedder: str = "",
    vectors: Sequence[Vectors] | None = None,
    turns: Sequence[TurnRecord] = (),
) -> list[list[Label]]:
    """Each text's sentences. `vectors` are theirs, and are used if that embedder has a head.

    `turns` are those that the texts come from. Without them, each is taken as the user's.
    """
    spans = list(map(sentences, texts))
    said = [text[start:end] for text, own in zip(texts, spans, strict=True) for start, end in own]
    if not said:
        return [[] for _ in texts]
    head = None if vectors is None else head_for(embedder)
    meanings = np.concatenate(vectors) if head and vectors is not None else None
    chances = (head or words_head()).chances(said, meanings)
    counts, are_spoken = list(map(len, spans)), list(map(is_speech, turns)) or [True] * len(texts)
    worth = _worths(said, chances, embedder, meanings, np.repeat(are_spoken, counts))
    odds = chances.kinds
    if turns:
        odds = odds * np.repeat(list(map(_priors, turns)), counts, axis=0)
    confidence = odds.max(axis=1) / odds.sum(axis=1)
    kinds = [KINDS[best] for best in odds.argmax(axis=1)]
    figures = np.column_stack([confidence, chances.relayed, chances.change, worth]).tolist()
    places = (span for own in spans for span in own)
    found = (Label(*span, k, *own) for span, k, own in zip(places, kinds, figures, strict=True))
    labelled = [list(islice(found, count)) for count in counts]
    return [
        under_headings(text, own) if is_spoken else own
        for text, own, is_spoken in zip(texts, labelled, are_spoken, strict=True)
    ]


def _worths(
    said: Sequence[str],
    chances: Chances,
    embedder: str,
    vectors: Vectors | None,
    is_spoken: NDArray[np.bool_],
) -> Vectors:
    """Only a user's own sentences can enter the profile by a guess, so the rest are not weighed."""
    found = np.full(len(said), LEAST_WORTH, np.float32)
    if own := list(compress(said, is_spoken)):
        chances = Chances(*(each[is_spoken] for each in chances))
        guessed = worths(own, chances, embedder, None if vectors is None else vectors[is_spoken])
        found[is_spoken] = np.maximum(guessed, LEAST_WORTH)
    return found


def _priors(turn: TurnRecord) -> list[float]:
    """How likely each kind is in such a turn, beside how likely it is in a user's own."""
    if turn.role in ("user", "system") and not turn.source:
        return [1.0] * len(KINDS)
    priors = {"rule": 0 if turn.source else _RARELY, "constraint": _RARELY, "preference": _RARELY}
    if turn.role == "assistant" and not turn.is_message:
        priors["chatter"] = 0  # The `remember` tool saved it on purpose.
    return [priors.get(kind, 1.0) for kind in KINDS]


def add_labels(
    draft: Draft, turn: TurnRecord, row: Row, occurrence: Occurrence, packed: bytes
) -> None:
    """An occurrence gains its labels: a new one, one made again by a reindex, or an old one.

    Whatever is kept by label is added here, and taken out in `notes/remove.py`. Its note is loaded.
    """
    occurrence.packed_labels = packed
    own = occurrence.labels
    row.traits = labels.with_kind(row.traits, turn.kind or labels.note_kind(own))
    row.traits = labels.with_change(row.traits, max((label.change for label in own), default=0))
    occurrence.grades = grade_sentences(turn, occurrence, row)
    count_grade(draft.notes[row.note], occurrence, 1)
