"""Telling which of an import's new documents are old ones under another name.

A file counts as renamed if it is new, and has the very text of one that is no longer there.
Anything less could give one office's corrections to the next that was made from its template.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memd.client.memory import Memory
from memd.importers import carrying
from memd.importers.fingerprints import exchange, hashed
from memd.importers.folders import Folder, folders_named, name_in
from memd.importers.nesting import Share

_NameInFolder = tuple[Folder, str]


@dataclass
class Renames:
    """`expect` comes before an import's files are stored, and `follow` after."""

    memory: Memory
    space: str
    shares: Sequence[Share]

    def __post_init__(self) -> None:
        self._absent = _absent(self.shares)
        self._new = {
            folder.key(name)
            for folder, files, _ in self.shares
            for name in files
            if self._absent and name not in folder.versions
        }
        self._occasion = hashed(ascii(sorted(self._absent)))

    async def expect(self) -> None:
        """Note which files are new. If the import is cut short, the next one could not tell."""
        await exchange(
            self.memory, self.space, {self._fingerprint("new", key): "1" for key in self._new}
        )

    async def follow(self) -> None:
        """Take corrections along to the files that were renamed, or are back after a prune."""
        if self._absent or any(folder.amended for folder, _, _ in self.shares):
            await self._reload()
        here = {f.key(name): (f, name) for f, files, _ in self.shares for name in files}
        for key, (folder, name) in here.items():
            if name in folder.amended and folder.imported(name):
                await carrying.reattach(self.memory, self.space, key)
        new = await self._wordings({key: here[key] for key in await self._unfollowed(list(here))})
        pairs = paired(await self._wordings(self._absent), new) if new else {}
        for old, key in pairs.items():
            await carrying.carry(self.memory, self.space, old, key)
        done = [*(self._fingerprint("followed", key) for key in new), *map(_was_left, pairs)]
        await exchange(self.memory, self.space, dict.fromkeys(done, "1"))
        if pairs:
            await self._reload()

    async def _unfollowed(self, keys: list[str]) -> list[str]:
        """Those that are new, or were when an import was cut short, or have a name back."""
        if not self._absent:
            return []
        prints = [self._fingerprint(step, key) for key in keys for step in ("new", "followed")]
        prints += map(_was_left, keys)
        seen = await exchange(self.memory, self.space, dict.fromkeys(prints))
        return [
            key
            for key in keys
            if key in self._new
            or _was_left(key) in seen
            or (
                self._fingerprint("new", key) in seen
                and self._fingerprint("followed", key) not in seen
            )
        ]

    async def _wordings(self, documents: Mapping[str, _NameInFolder]) -> dict[str, int]:
        """Of the texts as they are stored: a renamed file has the cuts of its original."""
        found = {}
        for key, (folder, name) in documents.items():
            if versions := folder.imported(name):
                found[key] = versions[0].wording
            elif name in folder.amended and (
                wording := await carrying.pruned_wording(self.memory, self.space, key)
            ):
                found[key] = wording
        return found

    async def _reload(self) -> None:
        names = sorted({name_in(folder.label) for folder, _, _ in self.shares})
        known = await folders_named(self.memory, self.space, names)
        for folder, _, _ in self.shares:
            now = known.get(folder.label) or Folder()
            folder.versions, folder.amended = now.versions, now.amended

    def _fingerprint(self, step: str, key: str) -> str:
        return f"{step} {self._occasion} {key}"


def _was_left(key: str) -> str:
    """Until a prune, a former name keeps its versions, so a file that takes it back is not new."""
    return f"renamed from {key}"


def paired(gone: Mapping[str, int], new: Mapping[str, int]) -> dict[str, str]:
    """The new key of each old one. Among equal texts, paths that end alike belong together.

    Several may lead to one, as when a file was renamed twice and never pruned.
    """
    pairs: dict[str, str] = {}
    for parts in range(max((key.count("/") for key in gone), default=0), -1, -1):
        taken = set(pairs.values())
        alike: dict[object, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, texts in enumerate((gone, new)):
            for key, text in sorted(texts.items()):
                if key not in pairs and key not in taken:
                    alike[text, *key.split("/")[::-1][:parts]][side].append(key)
        for olds, news in alike.values():
            if news and 1 in (len(olds), len(news)):
                pairs |= dict.fromkeys(olds, news[0])
    return pairs


def _absent(shares: Sequence[Share]) -> dict[str, _NameInFolder]:
    """The documents whose files are not there. The import may cover only a part of their folder."""
    absent = {}
    for folder, files, _ in shares:
        # A disk that ignores letter case still finds a file under its former spelling.
        spellings = {name.casefold() for name in files}
        for name in folder.names - files.keys():
            path = f"{folder.meta['folder_path']}/{name}"
            if name.casefold() in spellings or not os.path.exists(path):  # noqa: PTH110
                absent[folder.key(name)] = folder, name
    return absent
