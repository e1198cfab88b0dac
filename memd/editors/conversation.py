"""Giving a message the same turn id whether a hook sees it or an import does.

The editors give a hook no id that their transcripts repeat. So an id is a hash of the session,
role and text, and a number that says which copy it is: a second "yes" is another turn.
"""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, Literal

from memd.credentials.masking import mask_text
from memd.editors.speech import opts_out
from memd.wire.messages import MAX_TEXT_BYTES

Role = Literal["user", "assistant"]

# A mark is all that is kept of a message: its role's initial and a keyed hash, or one of these
# for a prompt that opted out and for its answer.
_PRIVATE = "private"
WITHHELD = "withheld"
_PART_CHARACTERS = MAX_TEXT_BYTES // 4


class Conversation:
    def __init__(self, session: str, marks: Iterable[str] = (), key: bytes = b"") -> None:
        self.session = session
        self._key = key
        self.marks: list[str] = []
        self.is_private = False
        """The latest message opted out, or answers one that did."""
        self._hides_answers = False
        self._owes_private_answer = False
        """A prompt opted out and has no answer yet. The next answer covers it, whatever follows."""
        self._copies: Counter[str] = Counter()
        for mark in marks:
            self._count(mark)

    def add(
        self,
        role: Role,
        text: str,
        *,
        is_new: bool = False,
        shares_answer: bool = False,
        answers_private: bool = False,
    ) -> dict[str, Any] | None:
        """A message's fields, for `in_parts`. None if it is private, or the last one once more.

        `is_new` says that it was really sent, even if it has the last one's words. `shares_answer`
        says that a prompt came while the agent was still working on the one before.
        `answers_private` says that an answer belongs to a prompt that opted out, whatever came
        between them.
        """
        self._owes_private_answer |= shares_answer and self._hides_answers
        is_private = opts_out(text) if role == "user" else answers_private or self._hides_answers
        hidden = _PRIVATE if role == "user" else WITHHELD
        mark = hidden if is_private else self.mark(role, text)
        if self.marks[-1:] == [mark] and not is_new:
            return None
        self._count(mark)
        if is_private:
            return None
        # The id is unkeyed, so that an import on another machine gives the same one.
        id = f"{self._hash(role, text, b'')}-{self._copies[mark]}"
        return {"id": id, "text": text, "session": self.session, "role": role}

    @property
    def withheld_last_answer(self) -> bool:
        answers = (mark for mark in reversed(self.marks) if mark == WITHHELD or is_answer(mark))
        return next(answers, None) == WITHHELD

    def mark(self, role: Role, text: str) -> str:
        return self._hash(role, text, self._key)

    def _hash(self, role: Role, text: str, key: bytes) -> str:
        said = f"{self.session}\0{text}".encode(errors="replace")
        return role[0] + blake2b(said, digest_size=8, key=key).hexdigest()

    def _count(self, mark: str) -> None:
        self.marks.append(mark)
        self._copies[mark] += 1
        self.is_private = mark in (_PRIVATE, WITHHELD)
        if mark == _PRIVATE:
            self._owes_private_answer = True
        elif mark == WITHHELD or is_answer(mark):
            self._owes_private_answer = False
        self._hides_answers = self.is_private or self._owes_private_answer


def is_answer(mark: str) -> bool:
    return mark.startswith("a")


def in_parts(fields: dict[str, Any], *, mask: bool) -> list[dict[str, Any]]:
    """A hook cannot refuse a prompt, so one that is past a turn's limit becomes several turns.

    It is masked before it is cut, as no pattern knows half a credential.
    """
    id, text = fields["id"], mask_text(fields["text"]) if mask else fields["text"]
    size = len(text) if len(text.encode()) <= MAX_TEXT_BYTES else _PART_CHARACTERS
    parts = (text[start : start + size] for start in range(0, len(text), size))
    return [
        fields | {"id": f"{id}.{number}" if number else id, "text": part}
        for number, part in enumerate(part for part in parts if not part.isspace())
    ]
