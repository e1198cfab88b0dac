"""Decides, without an LLM, whether one note changes what an older one said.

Retiring a true fact is worse than keeping a stale one, so there are two verdicts. `UPDATES` only
links the notes. `SUPERSEDES` needs a sure clash, and an older note that says nothing else.
"""

import re
from enum import Enum
from functools import cached_property

from memd.ingest import claims
from memd.ingest.claims import Claim, Clause
from memd.notes import digest
from memd.text.words import terms

_SURE = 2
_TALLY_COSINE = 0.55
_TALLY_SHARED_TERMS = 3
_OWN_SENTENCE = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b[^.!?\n]*(?:[.!\n]|$)")
_TALLY = re.compile(rf"(?<![\w.])({claims.NUMBER.pattern}) (\w{{2,}})")


class Verdict(Enum):
    UPDATES = "updates"
    SUPERSEDES = "supersedes"


class Statement:
    """A note's words. Given its stored `marks`, they are read only if a clash is possible."""

    def __init__(self, text: str, speaker: str, marks: list[int] | None = None) -> None:
        self.text = text
        self.speaker = speaker
        self.marks = self._make_marks() if marks is None else marks

    def _make_marks(self) -> list[int]:
        """A short hash of each matter, and in its last bit whether that is given a value."""
        return [
            digest(name) & 0xFFFE | any(claim.value for claim in found)
            for name, found in self.claims.items()
        ]

    def may_clash(self, other: "Statement") -> bool:
        return any(mark ^ theirs <= 1 for mark in self.marks for theirs in other.marks)

    @cached_property
    def clauses(self) -> list[Clause]:
        return claims.read(self.text, self.speaker)

    @cached_property
    def claims(self) -> dict[str, list[Claim]]:
        by_matter: dict[str, list[Claim]] = {}
        for clause in self.clauses:
            for claim in clause.claims:
                by_matter.setdefault(claim.matter, []).append(claim)
        return by_matter

    @cached_property
    def matters(self) -> list[str]:
        """Index terms for what it gives a value to. No word has a blank, so none collides."""
        if not any(mark & 1 for mark in self.marks):
            return []
        return [f"of {name}" for name, found in self.claims.items() if any(c.value for c in found)]

    @cached_property
    def tallies(self) -> list[tuple[str, str, set[str]]]:
        """What the speaker counts ("I have tried 4 restaurants"): number, unit and context."""
        return [
            (number, unit, set(terms(sentence)))
            for sentence in _OWN_SENTENCE.findall(self.text)
            for number, unit in _TALLY.findall(sentence)
            if terms(unit)
        ]


def judge(older: Statement, newer: Statement, cosine: float) -> Verdict | None:
    """What `newer` does to `older`. Pass them in the order said, not the order of arrival."""
    if newer.may_clash(older):
        forces = [_clash(clause, newer) for clause in older.clauses]
        if max(forces) >= _SURE and all(
            force >= _SURE or _adds_nothing(clause)
            for force, clause in zip(forces, older.clauses, strict=True)
        ):
            return Verdict.SUPERSEDES
        if max(forces) > 0:
            return Verdict.UPDATES
    if cosine >= _TALLY_COSINE and older.speaker == newer.speaker and _recounts(older, newer):
        return Verdict.UPDATES
    return None


def _clash(clause: Clause, newer: Statement) -> int:
    """The force with which `newer` contradicts a clause; 0 if it also says the same again."""
    force = 0
    for old in clause.claims:
        for new in newer.claims.get(old.matter, []):
            if old.value == new.value:
                if old.holds == new.holds:
                    return 0
                force = max(force, new.force + bool(new.value))
            elif old.holds and new.holds and not _abbreviates(old.value, new.value):
                force = max(force, min(new.force, _SURE if old.force else 1))
    return force


def _abbreviates(one: str, other: str) -> bool:
    """Halden is Halden Labs."""
    return one.startswith(f"{other} ") or other.startswith(f"{one} ")


def _adds_nothing(clause: Clause) -> bool:
    """True of "Well", and of "I left Norvik", which stays true but says nothing of now."""
    return not terms(clause.text) or any(c.value and not c.holds for c in clause.claims)


def _recounts(older: Statement, newer: Statement) -> bool:
    return any(
        unit == new_unit
        and len(context & new_context) >= _TALLY_SHARED_TERMS
        and number not in newer.text
        and new_number not in older.text
        for new_number, new_unit, new_context in newer.tallies
        for number, unit, context in older.tallies
    )
