"""Finding the credentials that were stored unmasked, and erasing them."""

from collections.abc import AsyncIterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from memd import wire
from memd.admin import dead
from memd.admin.dead_masking import mask_letter
from memd.admin.export import export
from memd.admin.spaces import records_behind
from memd.admin.standing import counterparts, marks_to_restore, standing_of
from memd.client.memory import Memory
from memd.credentials.masking import count_masks, mask_entry, mask_message
from memd.errors import TooLarge, Unavailable
from memd.store.ids import note_id
from memd.store.times import moment
from memd.wire.messages import MAX_NAME_LENGTH

_COPY = "~masked"


class Finding(Struct):
    """Where credentials are. It never holds one."""

    of: Literal["turn", "dead letter"]
    space: str | None
    id: str
    credentials: int


async def in_turns(memory: Memory, space: str, *, erase: bool) -> AsyncIterator[Finding]:
    found = []
    async for turn in export(records_behind(memory), space):
        if isinstance(turn, wire.Turn) and (copy := _masked(turn)) is not turn:
            found.append((turn.id or "", copy, max(count_masks(copy) - count_masks(turn), 1)))
    renamed: dict[str, str] = {}
    for id, copy, count in found:
        if erase:
            await _replace(memory, copy, renamed)
        yield Finding("turn", space, id, count)


async def in_dead_letters(
    memory: Memory, space: str | None, *, erase: bool
) -> AsyncIterator[Finding]:
    store = records_behind(memory)
    for notice in await dead.notices(store, space):
        fields = await dead.read_event(store, notice)
        if (masked := mask_entry(fields)) != fields:
            if erase:
                await mask_letter(store, notice)
            count = count_masks(dead.as_text(masked)) - count_masks(dead.as_text(fields))
            yield Finding("dead letter", notice.space, notice.entry, max(count, 1))


def _masked(turn: wire.Turn) -> wire.Turn:
    try:
        return mask_message(turn)
    except TooLarge as error:
        raise TooLarge(f"turn {turn.id} is too large once masked ({error}); forget it") from None


async def _replace(memory: Memory, copy: wire.Turn, renamed: dict[str, str]) -> None:
    """The copy is stored first, so that an interruption loses nothing and can be run again.

    `renamed` has the new ids of the turns and notes that were erased so far, and gains this one's.
    """
    id = copy.id or ""
    new_id = id[: MAX_NAME_LENGTH - len(_COPY)] + _COPY
    copy = replace(copy, id=new_id, replaces=[renamed.get(each, each) for each in copy.replaces])
    store = records_behind(memory)
    before = await standing_of(await store.open(copy.space), id, copy.replaces)
    wire.unless_error(await memory.call(before.applied_to(copy)))
    if not await memory.flush():
        raise Unavailable(f"the copy of turn {id} is not ready yet; run this again later")
    after = await standing_of(await store.open(copy.space), new_id, copy.replaces)
    for mark in marks_to_restore(copy.space, before, after):
        wire.unless_error(await memory.call(mark))
    space = await store.open(copy.space)
    for old, new in counterparts(before, after):
        for rating in await space.find_one(space.feedback, old) or []:
            fields = {"id": rating.id, "note": note_id(new), "at": moment(rating.at)}
            feedback = {"space": copy.space, "useful": rating.useful, **fields}
            wire.unless_error(await memory.call(wire.build(wire.Feedback, feedback)))
    await memory.forget(space=copy.space, turn=id)
    renamed[id] = new_id
    renamed.update((note_id(old), note_id(new)) for old, new in counterparts(before, after))
