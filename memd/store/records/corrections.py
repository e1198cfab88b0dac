"""What is stored of corrections: marks on a note, and the turns that say they replace it.

They are part of the truth, so they are kept apart from the note, which a reindex makes again. Each
is written when its event is applied, in entry order, even if the note is yet to be made.
"""

from msgspec import Struct

from memd import wire


class Mark(Struct, array_like=True, frozen=True):
    """Somebody's word on a note. A field that is None says nothing."""

    id: str
    at: int
    serial: int
    """That of the last turn that was entered before it."""
    pin: bool | None = None
    outdated: bool | None = None
    kind: wire.Kind | None = None
    annotation: int = 0
    """The LLM call that it came from. Such a mark gives way to any person's or agent's word."""


class Replacement(Struct, array_like=True, frozen=True):
    """A turn whose `replaces` names the note, or one of the note's turns."""

    turn: int
    at: int
    serial: int
    names_note: bool


class Corrections(Struct, array_like=True, frozen=True):
    """One note's, or those of a pinned turn that has no notes, under the turn's address."""

    marks: tuple[Mark, ...] = ()
    """In entry order."""
    replacements: tuple[Replacement, ...] = ()
    held: tuple[tuple[int, int], ...] = ()
    """For each of the note's turns that was erased ahead of the queue: its serial, and the latest
    one at that time. In entry order the note existed in between, though the queue never sees it."""

    def __bool__(self) -> bool:
        return bool(self.marks or self.replacements)


UNCORRECTED = Corrections()
