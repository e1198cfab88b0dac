"""One file that a test edits and imports again."""

import pytest

from harness.checker import at_rest, check, where_is
from memd import wire
from memd.importers.files import Options
from memd.importers.run import Import

WORD = "quillfeather"


class Document:
    def __init__(self, memory, space, path):
        self.memory, self.space, self.path = memory, space, path

    @property
    def key(self):
        return f"{self.path.parent.name}/{self.path.name}"

    async def save(self, text, **options):
        """Import it with this text. Returns how many were stored, already there and left out."""
        self.path.write_text(text)
        return await self._import(self.path, options)

    async def save_folder(self, **options):
        return await self._import(self.path.parent, options)

    async def _import(self, path, options):
        run = Import(self.memory, Options(self.space, **options), pytest.fail, lambda *_: None)
        await run.add(path)
        return run.tally.stored, run.tally.already_there, run.tally.left_out

    async def forget(self, word=WORD, **fields):
        notes = (await self.memory.list(space=self.space, k=100)).items
        [note] = [each for each in notes if word in each.text]
        await self.memory.call(wire.Forget(space=self.space, note=note.id, **fields))
        return note.text

    async def text(self):
        return (await self.memory.get(self.key, space=self.space)).text

    async def assert_gone(self, word=WORD):
        await at_rest(self.memory.transport, self.space)
        await check(self.memory.transport, self.space)
        # Other tests' spaces may have the word.
        keys = await where_is(self.memory.transport, word)
        assert not [key for key in keys if self.space in key or "{space-" not in key]
