"""What a reader finds in a file. `where` names the place for a person, as in "line 7"."""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from memd.store.ids import digest
from memd.wire import Role


class Fields(NamedTuple):
    """An event's fields, not yet checked."""

    where: str
    values: dict[str, Any]
    is_in_files_session: bool = False
    """It names no session, and has been given its file's name for one."""
    masks_in_file: int | None = None
    """How many masks it had in the file, if its reader has added more."""


class Skipped(NamedTuple):
    """Something that is rightly left out."""

    reason: str


class Bad(NamedTuple):
    """Something that should have been stored, and cannot be."""

    where: str
    reason: str


class Caution(Bad):
    """Something that a person should know, though nothing has failed."""


Found = Iterator[Fields | Skipped | Bad]

# One line, row or conversation. It has to fit in memory several times over.
MOST_CHARACTERS = 32 * 1024 * 1024
NO_TEXT = Skipped("no text")
ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


class Namer:
    """Names things by their content, and numbers the repeats.

    So a second import gives the same names, wherever lines were added or mended, and a line that
    really repeats is kept. The counts are in a temporary database, so memory stays flat.
    """

    def __init__(self) -> None:
        self._counts = sqlite3.connect("")
        self._counts.execute("CREATE TABLE seen (hash INTEGER PRIMARY KEY, times)")
        self._counts.execute("CREATE TABLE noted (name TEXT PRIMARY KEY)")

    def name(self, content: object, scope: str = "") -> str:
        hashed = digest(ascii(content))
        key = digest(ascii(scope), str(hashed)) - 2**63
        row = self._counts.execute("SELECT times FROM seen WHERE hash = ?", [key]).fetchone()
        times = row[0] + 1 if row else 1
        self._counts.execute("REPLACE INTO seen VALUES (?, ?)", [key, times])
        return f"{hashed:016x}" + f"-{times}" * (times > 1)

    @staticmethod
    def renamed(name: str, content: object) -> str:
        """The name of the same repeat of other content."""
        return f"{digest(ascii(content)):016x}{name[16:]}"

    def note(self, name: str) -> None:
        self._counts.execute("REPLACE INTO noted VALUES (?)", [name])

    def has_noted(self, name: str) -> bool:
        return bool(self._counts.execute("SELECT 1 FROM noted WHERE name = ?", [name]).fetchone())

    def close(self) -> None:
        self._counts.close()
