"""Whether a note is outdated or pinned, and its kind, given all that was said about it.

A mark or a `replaces` is somebody's word, and the one entered last wins. Below those comes an LLM's
mark, and below that the rules. With `as_of`, only what was said by then counts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from memd import wire
from memd.store.imported import is_document
from memd.store.records.corrections import Corrections, Mark, Replacement
from memd.store.records.turns import TurnRecord


class Retirement(NamedTuple):
    """Since when a note is outdated, and what holds in its place, if anything is known to."""

    at: int
    successor: int | None = None


def last_word(
    corrections: Corrections, said: TurnRecord | None, as_of: int | None = None
) -> Mark | Replacement | None:
    """What decides whether a note is outdated. None leaves that to the rules.

    `said` is the turn that last said it, if any counts. That undoes an earlier replacement and,
    from a user, an earlier mark too.
    """
    standing = [
        each
        for each in corrections.replacements
        if (as_of is None or each.at <= as_of) and not (said and _follows(said, each))
    ]
    replacement = max(standing, key=lambda each: each.serial, default=None)
    marks = [each for each in corrections.marks if each.outdated is not None]
    mark = _last([each for each in marks if not (said and takes_back(said, each))], as_of)
    if mark is None or (replacement and (mark.annotation or mark.serial < replacement.serial)):
        return replacement
    # To mark a replaced note as outdated agrees with the replacement, which says more.
    return replacement if replacement and mark.outdated else mark


def _follows(turn: TurnRecord, word: Mark | Replacement) -> bool:
    # A mark's serial is that of the turn before it, and a replacement's is its own turn's.
    first = word.serial + 1 if isinstance(word, Mark) else word.serial
    return turn.serial >= first and turn.at >= word.at


def takes_back(turn: TurnRecord, mark: Mark) -> bool:
    """An assistant or a file may repeat what was found to be wrong. A user knows better."""
    is_users = turn.role == "user" and not (turn.source or is_document(turn))
    return bool(mark.outdated) and not mark.annotation and is_users and _follows(turn, mark)


def retirement(
    word: Mark | Replacement | None, successor: int | None, by_rules: Retirement | None
) -> Retirement | None:
    """None if the note is current. `successor` is the note of the turn that `word` may be."""
    if isinstance(word, Replacement):
        return Retirement(word.at, successor)
    if word is None:
        return by_rules
    return (by_rules or Retirement(word.at)) if word.outdated else None


def is_retired(corrections: Corrections, said: TurnRecord | None, as_of: int | None) -> bool:
    """Whether it is outdated by somebody's word, and not only by the rules."""
    return retirement(last_word(corrections, said, as_of), None, None) is not None


def pin_mark(corrections: Corrections, as_of: int | None = None) -> Mark | None:
    marks = corrections.marks
    return _last([each for each in marks if each.pin is not None], as_of) if marks else None


def is_pinned(corrections: Corrections, turn: TurnRecord, as_of: int | None = None) -> bool:
    """Whether a note is pinned in one of its turns. A later turn with `pin` pins it again."""
    mark = pin_mark(corrections, as_of)
    return turn.pin if mark is None else bool(mark.pin or (turn.pin and turn.serial > mark.serial))


def kind_mark(corrections: Corrections, as_of: int | None = None) -> Mark | None:
    marks = corrections.marks
    return _last([each for each in marks if each.kind], as_of) if marks else None


def marked_kind(corrections: Corrections, as_of: int | None = None) -> wire.Kind | None:
    mark = kind_mark(corrections, as_of)
    return mark.kind if mark else None


def _last(marks: Iterable[Mark], as_of: int | None) -> Mark | None:
    made = [mark for mark in marks if as_of is None or mark.at <= as_of]
    return max(reversed(made), key=lambda mark: not mark.annotation, default=None)
