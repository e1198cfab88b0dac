"""Claude Code's and Codex's transcripts, as the turns that `memd hook` would have stored."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from memd.client.spool import Spool
from memd.credentials.masking import count_masks
from memd.editors import projects, transcripts
from memd.editors.conversation import WITHHELD, Conversation, in_parts, is_answer
from memd.editors.ledger import Ledger
from memd.editors.setup.configured import in_project
from memd.editors.speech import spoken
from memd.editors.transcripts import Message, Record, Unknown
from memd.importers.found import MOST_CHARACTERS, Bad, Fields, Found, Skipped
from memd.importers.readers.documents import SUFFIXES
from memd.importers.readers.json_text import Values

_NOT_SAID = Skipped("tool use, thinking, reminders or side chains")
OPTED_OUT = Skipped("the project or the prompt opted out")
AMONG_TRANSCRIPTS = Skipped("a document among transcripts; to import it, name the file itself")
_CAPTURED = Skipped("said on the way to an answer that a hook stored")
_REPEATED = Skipped("written twice in the transcript")
# Claude Code keeps these beside its transcripts. They hold tool output and its own notes.
_SIDE_FOLDERS = {"tool-results", "memory", "session-memory"}
_OPENING_LINES = 5


def transcripts_in(folder: Path) -> tuple[list[Path], int]:
    """Those under a folder, and how many documents are among them.

    There are none if it has more documents than transcripts, as a repository may.
    """
    found, documents = [], 0
    for path in sorted(folder.rglob("*.jsonl")):
        if not any(part[0] == "." for part in path.relative_to(folder).parts) and _is_one(path):
            found.append(path)
    for path in folder.rglob("*") if found else ():
        is_beside = not _SIDE_FOLDERS.isdisjoint(path.relative_to(folder).parts)
        documents += path.suffix.lower() in SUFFIXES and not is_beside
    return found if len(found) >= documents else [], documents


def _is_one(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        for line in islice(iter(lambda: file.readline(MOST_CHARACTERS), b""), _OPENING_LINES):
            with suppress(ValueError, RecursionError):
                if transcripts.is_record(json.loads(line)):
                    return True
    return False


@dataclass
class TranscriptReader:
    name: str
    """The session of messages that name none."""
    space: str | None
    """Without one, a conversation goes where its project's hooks would put it."""
    spool: Spool | None
    _sessions: dict[str, "_Session"] = field(default_factory=dict)

    def read(self, first: tuple[str, Any], rest: Values) -> Found:
        bad: list[Bad] = []

        def records() -> Iterator[tuple[str, Record]]:
            for value in chain([first], rest):
                if isinstance(value, Bad):
                    bad.append(value)
                elif isinstance(value[1], dict):
                    yield value[0], value[1]
                else:
                    bad.append(Bad(value[0], "not a JSON object"))

        for message in transcripts.messages(first[1], records()):
            yield from bad
            bad.clear()
            if isinstance(message, Unknown):
                yield Skipped(f"a transcript's {message.part} of the unknown type {message.type}")
            elif message and (text := spoken(message.text)):
                yield from self._session(message).add(message._replace(text=text))
            else:
                yield _NOT_SAID
        yield from bad

    def _session(self, message: Message) -> "_Session":
        name = str(message.session or self.name)
        if name not in self._sessions:
            space = self.space or _space_of(message) or "default"
            ledger = Ledger(self.spool, space, name) if self.spool else None
            mask = self.spool.masks_secrets if self.spool else True
            self._sessions[name] = _Session(name, space, ledger, _folder_of(message), mask=mask)
        return self._sessions[name]


class _Session:
    """A hook sees only the last of the messages that follow a prompt.

    Where it stored that one, the others are left out: the exchange may have been forgotten since,
    and they would bring it back in other words.
    """

    def __init__(
        self, name: str, space: str, ledger: Ledger | None, opened_in: Path | None, *, mask: bool
    ) -> None:
        captured, key = (ledger.marks(), ledger.key()) if ledger else ([], b"")
        self._mask = mask
        self._opened_in = opened_in
        self._conversation = Conversation(name, key=key)
        self._space = space
        self._captured = set(captured)
        self._answered = {mark for mark, then in pairwise(captured) if is_answer(then)}
        self._answered_privately = {mark for mark, then in pairwise(captured) if then == WITHHELD}
        self._is_answered = False
        self._last_at: object = None

    def add(self, message: Message) -> Found:
        mark = self._conversation.mark(message.role, message.text)
        if message.is_command and self._captured and mark not in self._captured:
            # A hook may have stored it in another spelling, and so under another id.
            yield _NOT_SAID
            return
        if message.role == "user":
            self._is_answered = mark in self._answered
        elif self._is_answered and mark not in self._captured:
            yield _CAPTURED
            return
        is_new, self._last_at = message.role == "user" and message.at != self._last_at, message.at
        shares_answer = message.is_queued or mark in self._answered_privately
        fields = self._conversation.add(
            message.role, message.text, is_new=is_new, shares_answer=shares_answer
        )
        folders = filter(None, {self._opened_in, _folder_of(message)})
        if self._conversation.is_private or any(map(projects.has_opted_out, folders)):
            yield OPTED_OUT
        elif not fields:
            yield _REPEATED
        else:
            shared = {"space": self._space, "agent": message.agent, "at": message.at}
            masks = count_masks(fields["text"])
            for part in in_parts(fields | shared, mask=self._mask):
                own = min(masks, count_masks(part["text"]))
                masks -= own
                yield Fields(message.where, part, masks_in_file=own)


def _folder_of(message: Message) -> Path | None:
    """None unless it is a name that a folder could have."""
    folder = message.folder
    with suppress(UnicodeError):
        if isinstance(folder, str) and folder and b"\0" not in os.fsencode(folder):
            return Path(folder)
    return None


def _space_of(message: Message) -> str | None:
    if not (folder := _folder_of(message)):
        return None
    root = projects.root_of(folder) if folder.is_absolute() else folder
    configured = next(
        in_project(root, "codex" if message.agent == "codex" else "claude-code"), None
    )
    return configured.space if configured else projects.space_of(root)
