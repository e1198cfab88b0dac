"""Marking the sentences that give a secret away, so that no guess puts them in the profile."""

from collections.abc import Sequence
from itertools import islice

from memd.facts.headings import lists_in
from memd.inference.kinds.secret import tell_secrets
from memd.store.records.labels import Label


def mark_secrets(texts: Sequence[str], labels: Sequence[Sequence[Label]]) -> list[list[Label]]:
    """Each text's labels, in which a secret has no worth."""
    said = [each for pair in zip(texts, labels, strict=True) for each in _in_context(*pair)]
    verdicts = iter(tell_secrets(said) if said else ())
    return [
        [
            label._replace(worth=0) if is_secret else label
            for label, is_secret in zip(own, islice(verdicts, len(own)), strict=True)
        ]
        for own in labels
    ]


def _in_context(text: str, labels: Sequence[Label]) -> list[str]:
    """An item is read with its heading, which may be all that shows it to be a password."""
    said = [text[label.start : label.end] for label in labels]
    for heading, items in lists_in(text, labels):
        for index in items:
            said[index] = f"{said[heading]} {said[index]}"
    return said
