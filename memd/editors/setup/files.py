"""An editor's settings file, in JSON or TOML. What memd does not change stays as it was."""

import json
import re
import shutil
import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Any

import tomlkit

from memd.credentials.masking import mask_text
from memd.editors.setup.commands import without_passwords
from memd.errors import Invalid

Table = MutableMapping[str, Any]


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._text = path.read_text("utf-8-sig") if path.exists() else ""
            self.values, self._original = self._parse(), self._parse()
        except (ValueError, RecursionError, tomlkit.exceptions.TOMLKitError) as error:
            raise self.refusal(f"it cannot be read ({error})") from None
        if not isinstance(self.values, dict):
            raise self.refusal("it is not a JSON object")

    def table(self, name: str) -> Table:
        """A top-level table, which is added if there is none."""
        table: Table = self.values.setdefault(name, {})
        if not isinstance(table, MutableMapping):
            raise self.refusal(f"`{name}` is not an object")
        return table

    def add(self, table: Table, name: str, value: dict[str, Any]) -> None:
        """Put an object in one of this file's tables."""
        table[name] = value
        if self.path.suffix == ".toml" and not self._reads_back():
            # Beside dotted keys, a new heading would take in the settings that follow them.
            del table[name]
            (inline := tomlkit.inline_table()).update(value)
            table[name] = inline
            if not self._reads_back():
                raise self.refusal(f"`{name}` cannot be added without moving other settings")

    def refusal(self, reason: str) -> Invalid:
        return Invalid(f"{self.path}: {reason}, so nothing was changed")

    @property
    def is_changed(self) -> bool:
        return _plain(self.values) != _plain(self._original)

    def difference(self) -> list[str]:
        """Masked, and without lines of context or of mere layout, which may hold any key."""
        old = self._render(self._original).splitlines() if self._text.strip() else []
        lines = unified_diff(old, self._render(self.values).splitlines(), n=0, lineterm="")
        return [mask_text(without_passwords(line)) for line in lines if line[0] != "@"][2:]

    def save(self) -> None:
        """Replace the file in one step, through any link. One with nothing left is deleted."""
        text, target = self._render(self.values), self.path.resolve()
        if not text.strip() and not self.path.is_symlink():
            self.path.unlink()
            if self.path.parent.name.startswith("."):
                with suppress(OSError):  # It holds other files.
                    self.path.parent.rmdir()
            return
        target.parent.mkdir(exist_ok=True)
        draft = target.with_name(f"{target.name}.memd-new")
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        is_crlf = target.exists() and b"\r\n" in target.read_bytes()
        draft.write_text(text, "utf-8", "backslashreplace", "\r\n" if is_crlf else "\n")
        draft.replace(target)

    def _reads_back(self) -> bool:
        with suppress(tomllib.TOMLDecodeError):
            return bool(tomllib.loads(self._render(self.values)) == _plain(self.values))
        return False

    def _parse(self) -> Table:
        if self.path.suffix == ".toml":
            return tomlkit.parse(self._text)
        values: Table = json.loads(self._text.strip() or "{}")
        return values

    def _render(self, values: Table) -> str:
        if self.path.suffix == ".toml":
            return tomlkit.dumps(values).rstrip("\n") + "\n"
        if not values and not self.path.is_symlink():
            return ""
        indent = re.search(r"^[ \t]+", self._text, re.MULTILINE)
        return json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _plain(values: Table) -> Table:
    """A TOML document compares as unchanged after an edit to a table that is written in parts."""
    return values.unwrap() if isinstance(values, tomlkit.TOMLDocument) else values
