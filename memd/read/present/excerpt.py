"""Leaving out of a line the sentences that only greet, or ask for something else."""

from collections.abc import Collection, Sequence

from memd.read.present.lines import Line
from memd.store.records.labels import Label
from memd.text.words import terms

_SURE = 0.7
_SHORTEST_CUT = 12
"""Fewer characters than this cost no more than the mark of their absence."""


def excerpt(line: Line, labels: Sequence[Label], asked: Collection[str]) -> Line:
    """`asked` has the question's terms. Only a line's two ends are cut, so it still reads on."""
    # An assistant's advice reads like a request, and may be the very answer.
    if "\n" in line.text or line.source or line.role != "user":
        return line
    kept = [label for label in labels if not _is_aside(line.text, label, asked)]
    if not kept:
        return line
    # A reply's first words are its answer, even if they are only "No, thanks".
    start = kept[0].start if kept[0].start >= _SHORTEST_CUT and not line.asked else 0
    end = kept[-1].end if len(line.text) - kept[-1].end >= _SHORTEST_CUT else len(line.text)
    text = "… " * bool(start) + line.text[start:end] + " …" * (end < len(line.text))
    return line.shortened_to(text)


def _is_aside(text: str, label: Label, asked: Collection[str]) -> bool:
    sentence = text[label.start : label.end]
    is_idle = label.kind == "chatter" or (label.kind == "request" and label.change < 0.5)
    if not is_idle or label.confidence < _SURE or any(map(str.isdigit, sentence)):
        return False
    return not any(term in asked for term in terms(sentence))
