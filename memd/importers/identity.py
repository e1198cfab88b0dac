"""Telling which earlier import, if any, had these same lines.

A turn with no id is known by its content, which has its file's name if it has no time or no
session. With no time its id also ends in `@file`, a hash of the path at which it was first
imported; memd 0.1.0 left that out. The name and that suffix are the line's origin.

A space keeps origins under fingerprints of how each source began. They outlast a forget, so a
copy, a renamed file or a longer pipe gets the same ids as before, and what was forgotten stays out.
Forgetting a whole space erases them, so each space of a source keeps those of its own lines.
"""

import asyncio
import secrets
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import accumulate, pairwise
from os import stat_result
from pathlib import Path
from typing import Any, NamedTuple, cast

import anyio

from memd import wire
from memd.client.memory import Memory
from memd.importers.files import STDIN, Ready
from memd.importers.fingerprints import exchange, hashed
from memd.importers.readers.shapes import is_made_up_session
from memd.store.ids import digest
from memd.store.times import micros
from memd.wire.messages import MAX_K

OPENING = MAX_K
"""A source is known by this many events, from the first that needs an origin."""


class Origin(NamedTuple):
    name: str
    suffix: str


@dataclass
class Origins:
    """Those of one source's lines."""

    opening: Mapping[tuple[str, str], Origin]
    """By space and line."""
    rest: Origin
    """For the lines after the opening, in a space that has no origin for them yet."""
    rest_keys: Sequence[str]
    """The fingerprints under which a space may have one, best first."""
    sequel_key: str
    """The one under which a copy will look for it."""
    session_suffix: str
    shared_session: str | None
    """The session that is named after the file, if another file has it already."""
    _rests: dict[str, Origin] = field(default_factory=dict)

    def knows(self, item: Ready) -> bool:
        """Whether it can be marked. If not, `learn` has to ask its space first."""
        space = item.event.space
        return (
            not item.needs_origin or space in self._rests or (space, item.id_in("")) in self.opening
        )

    async def learn(self, memory: Memory, items: Sequence[Ready]) -> None:
        spaces = {item.event.space for item in items if not self.knows(item)}
        known_in = await _exchange_each(
            memory, dict.fromkeys(spaces, dict.fromkeys(self.rest_keys))
        )
        keys = [*self.rest_keys, self.sequel_key]
        kept = {
            space: dict.fromkeys(keys, next(iter(known.values()), self.rest))
            for space, known in known_in.items()
        }
        for space, firsts in (await _exchange_each(memory, kept)).items():
            self._rests[space] = firsts[keys[0]]

    def marked(self, item: Ready) -> wire.Event:
        if not item.needs_origin:
            return item.event
        turn = cast(wire.Turn, item.event)
        origin = self.opening.get((turn.space, item.id_in(""))) or self._rests[turn.space]
        turn.id = item.id_in(origin.name)
        if turn.at is None:
            turn.id += origin.suffix
            # Conversations in two files may open with the same words.
            if is_made_up_session(turn.session) or turn.session == self.shared_session:
                turn.session += self.session_suffix
        return turn


async def origins_of(
    memory: Memory, path: Path, given_name: str | None, opening: Sequence[Ready], is_all: bool
) -> Origins:
    """`is_all` says that the source has no more after these."""
    spaces, lines = [item.event.space for item in opening], [item.id_in("") for item in opening]
    space = spaces[0]
    starts = list(accumulate(lines, lambda start, line: hashed(start + line)))
    is_file = path != STDIN and await anyio.Path(path).is_file()
    status = await anyio.Path(path).stat() if is_file else None
    place = given_name or (str(await anyio.Path(path).resolve()) if is_file else None)

    # One equal line is what two days of a diary have in common, so a file needs two.
    wholes = {f"whole {start}": count for count, start in enumerate(starts, 1) if count > 1}
    if status:
        inode = status.st_dev, status.st_ino, status.st_mtime_ns
        wholes[f"untouched {inode} {starts[-1]}"] = len(lines)
    elif not place:
        wholes[f"pipe {starts[0]}"] = 1
    own_whole = [each for each, count in wholes.items() if count == len(lines)]
    if len(lines) > 1:
        wholes[f"start {starts[-1]}"] = len(lines)
    at_start = [f"start {start}" for start in starts]
    at_place = [f"line {line} of {place}" for line in lines]
    own_key, rest_key = f"source {place or starts[-1]}", f"rest of {place}"

    of_line = [*zip(spaces, at_start, at_place, strict=True)]
    wanted = {each: [*wholes, own_key, rest_key] for each in spaces}
    for each, start, here in of_line:
        wanted[each] += [start, here]
    known_in = await _exchange_each(memory, {s: dict.fromkeys(keys) for s, keys in wanted.items()})
    known = ChainMap(*known_in.values())
    own = known.get(own_key) or Origin(path.stem, _suffix_for(place or secrets.token_hex()))
    is_new = not given_name and own_key not in known
    if status and is_new and await _is_from_first_release(memory, space, opening, status, is_all):
        own = Origin(path.stem, "")
    # A file that has been imported as itself stays so, whatever it comes to hold.
    is_itself = given_name or (place and known.get(at_place[0], known.get(own_key)) == own)
    shared = 0 if is_itself else max((wholes[each] for each in wholes if each in known), default=0)
    origins = []
    for index, (each, start, here) in enumerate(of_line):
        found = known_in[each]
        # Once lines are taken out, some that came after the opening are in it.
        other = found.get(rest_key, own)
        origins.append(found.get(here) or (found.get(start, other) if index < shared else other))

    kept: dict[str, dict[str, Origin]] = {each: {} for each in spaces}
    for (each, start, here), origin in zip(of_line, origins, strict=True):
        kept[each] |= dict.fromkeys([start, here] if place else [start], origin)
    # Of the sources that begin alike and then part, only the first goes on in the same session.
    sequels = [f"after {start}" for start in starts[:-1]]
    kept[space] |= zip(sequels, origins[1:], strict=True)
    of_source = dict.fromkeys([*own_whole, own_key], own)
    # A run that is under way beside this one may have been first, and both have to agree.
    if (firsts := await _exchange(memory, space, kept.pop(space) | of_source))[own_key] != own:
        return await origins_of(memory, path, given_name, opening, is_all)
    await _exchange_each(memory, {each: values | of_source for each, values in kept.items()})
    suffix = origins[0].suffix
    for sequel, (before, origin) in zip(sequels, pairwise(origins), strict=True):
        if origin not in (before, firsts[sequel]):
            suffix = origin.suffix
    is_shared = not place or await _is_anothers_session(memory, space, path.stem, suffix)
    by_line = dict(zip(zip(spaces, lines, strict=True), origins, strict=True))
    sequel_key = f"rest after {starts[-1]}"
    rest_keys = [*([rest_key] if place else []), *([] if is_itself else [sequel_key])]
    rest = known.get(rest_key, origins[-1])
    return Origins(by_line, rest, rest_keys, sequel_key, suffix, path.stem if is_shared else None)


async def _exchange(
    memory: Memory, space: str, origins: Mapping[str, Origin | None]
) -> dict[str, Origin]:
    values = {key: origin and "/".join(origin) for key, origin in origins.items()}
    found = await exchange(memory, space, values)
    return {key: Origin(*value.split("/")) for key, value in found.items()}


async def _exchange_each(
    memory: Memory, by_space: Mapping[str, Mapping[str, Origin | None]]
) -> dict[str, dict[str, Origin]]:
    found = await asyncio.gather(*(_exchange(memory, *each) for each in by_space.items()))
    return dict(zip(by_space, found, strict=True))


def _suffix_for(name: str) -> str:
    return f"@{digest(ascii(name)):016x}"


async def _is_anothers_session(memory: Memory, space: str, name: str, suffix: str) -> bool:
    """Of the files of one name, only the first has the session of that name."""
    if await _turns(memory, space, session=name + suffix):
        return True
    owners = {turn.id.partition("@")[2] for turn in await _turns(memory, space, session=name)}
    return bool(owners - {""}) and suffix[1:] not in owners


async def _is_from_first_release(
    memory: Memory, space: str, opening: Sequence[Ready], status: stat_result, is_all: bool
) -> bool:
    """Whether 0.1.0 stored this file's untimed lines: all of them, or those before it grew."""
    ids = [each.event.id or "" for each in opening if not cast(wire.Turn, each.event).at]
    if not ids or not (found := await _turns(memory, space, ids=ids)):
        return False
    sessions = sorted({turn.session for turn in found})
    span = {"since": found[-1].at, "until": found[0].at + timedelta(milliseconds=1)}
    together = await _turns(memory, space, session=sessions, **span)
    # A turn that was published by itself has its stream entry's id, which begins with 13 digits.
    earlier = [t for t in together if len(t.id.partition("-")[0]) == 16]
    missing = {turn.id for turn in earlier}.difference(ids)
    if status.st_mtime_ns // 1000 <= micros(found[0].at):
        return 2 * len(missing) < len(earlier)  # Lines may have been mended between imports.
    return not missing and len(earlier) > 1 and (len(ids) > len(earlier) or not is_all)


async def _turns(memory: Memory, space: str, **wanted: Any) -> list[wire.StoredTurn]:
    """The newest that match."""
    page = await memory.list(space=space, of="turns", filter=wanted, k=MAX_K)
    return [item for item in page.items if isinstance(item, wire.StoredTurn)]
