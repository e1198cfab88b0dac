"""Forgetting turns and dead letters whose `ttl` has run out."""

from memd.llm.retract import retract_shown
from memd.store import dead
from memd.store.draft import Draft
from memd.write.forget.erase import STEP_OCCURRENCES, erase


def is_due(draft: Draft) -> bool:
    # A space that is half cleared cannot have single turns taken out of it, and need not.
    is_clearing = draft.state.forget.event and draft.state.forget.event.all
    return not is_clearing and draft.next_expiry is not None and draft.next_expiry <= draft.now


async def expire(draft: Draft) -> None:
    due: list[bytes] = await draft.store.redis.call(
        "ZRANGE", draft.keys.expiry, "-inf", draft.now, "BYSCORE", "LIMIT", 0, STEP_OCCURRENCES
    )
    letters = [member for member in due if member.startswith(dead.EXPIRY_MARK)]
    addresses = [int.from_bytes(member) for member in due if member not in letters]
    await dead.drop(draft, [member.removeprefix(dead.EXPIRY_MARK).decode() for member in letters])
    if await retract_shown(draft, addresses):
        return
    await erase(draft, None, await draft.find(draft.turns, addresses))
