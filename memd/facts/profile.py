"""Which sentences belong in the profile, and keeping the lists from which it is read.

Each sentence has a grade, which is 0 unless it belongs there. A note counts the best grade of each
of its occurrences, and is listed under the best of those. The lists hold no text.
"""

from memd import wire
from memd.facts.own_words import RELAYED
from memd.store.draft import Draft
from memd.store.indexes import profile as lists
from memd.store.records.corrections import UNCORRECTED, Corrections
from memd.store.records.labels import Label
from memd.store.records.notes import NoteRecord, Occurrence
from memd.store.records.rows import Row
from memd.store.records.turns import TurnRecord
from memd.text.echoes import echo_spans

FIRM: tuple[wire.Kind, ...] = ("rule", "constraint")
LASTING: tuple[wire.Kind, ...] = (*FIRM, "preference", "state")

_SURE = 0.8
_CONSTRAINT = 0.95
_LEAST_WORTH = 0.1
_LEAST_WORTH_IN_PASSING = 0.15
_MOST_WORTH = 0.95
"""A guess stays below what somebody has given or marked."""


def grade_sentences(turn: TurnRecord, occurrence: Occurrence, row: Row) -> bytes:
    """A grade for each sentence, or none at all if each would be 0."""
    if turn.kind and not row.generated:
        grades = grades_as(turn.kind, occurrence)
    elif is_speech(turn) and not row.generated:
        grades = list(map(guessed_grade, occurrence.labels))
    else:
        grades = []
    return bytes(grades) if any(grades) else b""


def grades_as(kind: wire.Kind, occurrence: Occurrence) -> list[int]:
    """The grades of a note whose kind somebody has given. An echo still has none."""
    echoes = echo_spans(occurrence.text)
    labels = occurrence.labels
    own = [e for e in labels if not any(low < e.end and e.start < high for low, high in echoes)]
    telling = [label for label in own if label.kind != "chatter"] or own
    grade = lists.grade(kind in FIRM, 1) if kind in LASTING else 0
    return [grade if label in telling else 0 for label in labels]


def guessed_grade(label: Label) -> int:
    """An event or a request may tell of something lasting in passing: "we moved to Ghent"."""
    if label.is_secret:
        return 0
    is_firm, worth = label.kind in FIRM, min(label.worth, _MOST_WORTH)
    if is_firm and label.confidence >= _SURE:
        worth = max(worth, lists.LIKELY)
    if label.kind == "constraint":
        # Nothing does more harm than a missed allergy, however briefly it was told.
        worth = max(worth, _CONSTRAINT * label.confidence**2)
    least = _LEAST_WORTH if label.kind in LASTING else _LEAST_WORTH_IN_PASSING
    return lists.grade(is_firm, worth) if worth >= least and label.relayed < RELAYED else 0


def is_speech(turn: TurnRecord) -> bool:
    return turn.role == "user" and not (turn.source or turn.pasted)


def count_grade(note: NoteRecord, occurrence: Occurrence, step: int) -> None:
    """An occurrence comes or goes."""
    if grade := max(occurrence.grades, default=0):
        counts = note.grades | {grade: note.grades.get(grade, 0) + step}
        note.grades = {each: count for each, count in counts.items() if count > 0}


def entries(note: NoteRecord, latest: Row, corrections: Corrections) -> list[bytes]:
    """What stands for a note in the lists."""
    marked = (mark.kind for mark in corrections.marks if mark.kind in LASTING)
    grades = [*note.grades, *(lists.grade(kind in FIRM, 1) for kind in marked)]
    if not grades:
        return []
    is_past = note.outdated or latest.outdated or note.marked_kind not in (None, *LASTING)
    if note.marked_kind in LASTING:
        grades = [lists.grade(note.marked_kind in FIRM, 1)]
    return lists.entries(latest, max(grades), is_past=is_past, is_repeated=note.count > 1)


def relist(draft: Draft, note: NoteRecord) -> None:
    """Bring a note's entries up to date. Its latest row and its corrections are loaded."""
    wanted = []
    if note.count and draft.state.stamp.has_labels:
        corrections = draft.corrections.get(note.number) or UNCORRECTED
        wanted = entries(note, draft.rows[note.latest], corrections)
    if wanted != note.listed:
        for entry in note.listed:
            draft.unrelate(entry)
        for entry in wanted:
            draft.relate(entry)
        note.listed = wanted
