"""A list's items take their meaning from its heading: "eggs", under "My allergies:"."""

from collections.abc import Iterator, Sequence

from memd.facts.profile import LASTING, guessed_grade
from memd.store.records.labels import KINDS, Label
from memd.text.lists import is_heading, is_item
from memd.text.sentences import QUESTION_MARKS

_SURE = 0.6
_WORTH = {"rule": 0.6, "constraint": 0.6, "preference": 0.3, "state": 0.3}


def under_headings(text: str, labels: Sequence[Label]) -> list[Label]:
    """The labels of a user's text, in which what a lasting heading lists is lasting too."""
    found = list(labels)
    for heading, items in lists_in(text, labels):
        above = labels[heading]
        # A heading that enters the profile must not stand there without its list.
        if above.kind not in LASTING or (above.confidence < _SURE and not guessed_grade(above)):
            continue
        worth = _WORTH[above.kind] * max(above.confidence, _SURE)
        found[heading] = above._replace(worth=max(above.worth, worth))
        for index in items:
            own = labels[index]
            if text.endswith(QUESTION_MARKS, own.start, own.end):
                continue
            if KINDS.index(above.kind) < KINDS.index(own.kind):
                own = own._replace(kind=above.kind, confidence=above.confidence)
            found[index] = own._replace(worth=max(own.worth, worth))
    return found


def lists_in(text: str, labels: Sequence[Label]) -> Iterator[tuple[int, list[int]]]:
    """Each heading's place among the labels, with those of its items' first sentences."""
    for heading, label in enumerate(labels[:-1]):
        if not is_heading(text[label.start : label.end]):
            continue
        items = []
        for index in range(heading + 1, len(labels)):
            start, end = labels[index][:2]
            if "\n" not in text[labels[index - 1].end : start]:
                continue
            if not is_item(text[start:end]):
                break
            items.append(index)
            if is_heading(text[start:end]):
                break
        if items:
            yield heading, items
