"""Decides, without an LLM, whether one note changes what an older one said.

Retiring a true fact is worse than keeping a stale one, so there are two verdicts. `UPDATES` only
links the notes. `SUPERSEDES` needs a sure clash between two notes that say nothing else.
"""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from memd.facts.claims import Claim, read
from memd.text.sentences import sentences

# After "Jonas wrote:", or inside quotation marks or code, "I" is somebody else.
_QUOTES = re.compile(r'["“”«»`]|:\s|^>', re.MULTILINE)


class Verdict(Enum):
    UPDATES = "updates"
    SUPERSEDES = "supersedes"


@dataclass
class Statement:
    """A note's words, and who said them. `is_whole_turn` is false for a piece of a longer text."""

    text: str
    speaker: str
    role: str = "user"
    is_whole_turn: bool = True
    session: str | None = None

    @property
    def voice(self) -> str:
        name = self.speaker.casefold()
        return name if self.role == "user" else f"{self.role}\0{name}"

    @cached_property
    def claims(self) -> list[Claim]:
        if _QUOTES.search(self.text):
            return []
        said = (self.text[start:end] for start, end in sentences(self.text))
        return [claim for sentence in said for claim in read(sentence, self.speaker)]

    @property
    def stands_alone(self) -> bool:
        """Whether its turn is one sentence. Another might add a fact, or take this one back."""
        return self.is_whole_turn and len(sentences(self.text)) == 1

    @property
    def matters(self) -> list[str]:
        """Index terms for what it gives a value to. No word has a blank, so none collides."""
        return list(dict.fromkeys(f"of {self.voice}/{c.matter}" for c in self.claims if c.value))


def judge(older: Statement, newer: Statement, are_close: bool = True) -> Verdict | None:
    """What `newer` does to `older`. Pass them in the order said, not the order of arrival.

    `are_close` says that they were said in one conversation, or soon after one another. If not,
    "the dose" may be that of another drug.
    """
    if older.voice != newer.voice or not newer.claims:
        return None
    verdicts = {old: _verdict(old, newer.claims) for old in older.claims}
    if not any(verdicts.values()):
        return None
    # "I left Norvik" stays true, but says nothing of the present that could be lost.
    fates = {fate for old, fate in verdicts.items() if fate or old.holds or not old.value}
    is_sure = fates == {Verdict.SUPERSEDES} and older.stands_alone and newer.stands_alone
    is_sure &= are_close or not any(old.is_bare for old in older.claims)
    return Verdict.SUPERSEDES if is_sure else Verdict.UPDATES


def _verdict(old: Claim, claims: list[Claim]) -> Verdict | None:
    sure = []
    for new in claims:
        if new.matter != old.matter:
            continue
        if not _is_same(old.value, new.value):
            if old.holds and new.holds:
                sure.append(new.is_sure and new.kind == old.kind)
        elif old.holds == new.holds:
            return None
        else:
            sure.append(new.is_sure)
    return Verdict.SUPERSEDES if any(sure) else Verdict.UPDATES if sure else None


def _is_same(one: str, other: str) -> bool:
    """A name may be shortened: "Halden" is "Halden Labs"."""
    shorter, longer = sorted((one, other), key=len)
    return f" {shorter} " in f" {longer} "
