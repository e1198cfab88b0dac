"""Forgetting a subject: show what was found, let the person choose, and erase only that."""

import re
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

import anyio
import click

from memd import wire
from memd.cli import show
from memd.cli.terminal import bold, count, dim, line, paragraph, say
from memd.client.calls import Client
from memd.errors import Invalid
from memd.text.scripts import UNSPACED
from memd.wire.messages import MAX_NAMES

_RELATED = 10
_RELATED_SCORE = 0.3
_EXCERPT = 200
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class Choice(NamedTuple):
    what: Literal["note", "turn"]
    id: str
    is_found: bool
    """False for a turn that is only next to what was found."""


async def forget_about(memory: Client, space: str, subject: str) -> None:
    if not subject.strip():
        raise Invalid("--about must name a subject")
    stored = await _all_notes(memory, space)
    choices = await _show_findings(memory, space, subject, stored)
    if not choices:
        say("Nothing found.")
        return
    chosen = await anyio.to_thread.run_sync(_ask, choices, abandon_on_cancel=True)
    notes = [each.id for each in chosen if each.what == "note"]
    turns = [each.id for each in chosen if each.what == "turn"]
    for start in range(0, len(notes), MAX_NAMES):
        await memory.forget(space=space, notes=notes[start : start + MAX_NAMES])
    for turn in turns:
        await memory.forget(space=space, turn=turn)
    erased = [count(len(ids), noun) for noun, ids in (("note", notes), ("turn", turns)) if ids]
    say(f"Erased {' and '.join(erased)}." if erased else "Nothing was erased.")
    if erased:
        await _show_revived(memory, space, {note.id for note in stored if note.outdated})


async def _show_revived(memory: Client, space: str, outdated: set[str]) -> None:
    """Erasing a note makes the one that it had superseded current again."""
    notes = await _all_notes(memory, space) if outdated else []
    if revived := [note for note in notes if note.id in outdated and not note.outdated]:
        say("", bold("Current again. Use memd correct on any that is not true:"))
        say(*(row for note in revived for row in show.note(note)))


async def _show_findings(
    memory: Client, space: str, subject: str, stored: list[wire.Note]
) -> list[Choice]:
    """Every text is read: a search would miss old versions, and turns that have no notes."""
    word = _whole_word(subject)
    notes = {note.id: note for note in stored if word.search(note.text)}
    covered = {turn for note in notes.values() for turn in note.turns}
    turns = [
        turn
        async for turn in memory.list_all(space=space, of="turns")
        if turn.id not in covered and _names(turn, word)
    ]
    near = await memory.recall(subject, space=space, k=_RELATED, budget=0, min_score=_RELATED_SCORE)
    shown = covered | {turn.id for turn in turns}
    related = [n for n in near.notes if n.id not in notes and shown.isdisjoint(n.turns)]

    numbers: dict[Choice, int] = {}

    def label(choice: Choice) -> str:
        return bold(f"[{numbers.setdefault(choice, len(numbers) + 1)}]")

    def neighbours(around: list[wire.StoredTurn], side: str) -> Iterator[str]:
        for turn in around:
            who, text = turn.source or turn.speaker or turn.role, line(_excerpt(turn.text))
            # One that was found too has its number there, but still explains this one.
            choice = "   " if turn.id in shown else label(Choice("turn", turn.id, is_found=False))
            yield f"    {choice} {dim(f'{side}, {who}:')} {text}"

    for heading, group in (
        (f"Names {subject}", [*notes.values()][::-1]),
        ("May be related", related),
    ):
        say(*[bold(heading)] * bool(group))
        for note in group:
            whole = await memory.note(note.id, space=space)
            head, *rest = show.note(note)
            say(f"{label(Choice('note', note.id, note.id in notes))} {head}", *rest)
            say(*neighbours(whole.before, "before"), *neighbours(whole.after, "after"), "")
    say(*[bold(f"Other turns that name {subject}")] * bool(turns))
    for turn in reversed(turns):
        head, *_ = show.turn(turn)
        say(f"{label(Choice('turn', turn.id, True))} {head}")
        say(paragraph(_excerpt(turn.text), "    "), "")
    return list(numbers)


async def _all_notes(memory: Client, space: str) -> list[wire.Note]:
    return [note async for note in memory.list_all(space=space)]


def _whole_word(subject: str) -> re.Pattern[str]:
    """Finds Tom, but not the start of tomato."""
    letter, words = rf"[^\W_{UNSPACED}]", r"\s+".join(map(re.escape, subject.split()))
    return re.compile(rf"(?<!{letter}){words}(?!{letter})", re.IGNORECASE)


def _names(turn: wire.StoredTurn, word: re.Pattern[str]) -> bool:
    return any(word.search(text) for text in (turn.text, turn.speaker or ""))


def _excerpt(text: str) -> str:
    more = len(text) - _EXCERPT
    return f"{text[:_EXCERPT]}… (and {count(more, 'more character')})" if more > 0 else text


def _ask(choices: list[Choice]) -> list[Choice]:
    """No answer, or the end of the input, erases nothing."""
    found = sum(each.is_found for each in choices)
    while True:
        click.echo(
            f"Erase which, for good? Numbers such as 1 3-5, 'named' for the {found} that name it, "
            "'all', or Enter for none: ",
            nl=False,
        )
        answer = sys.stdin.readline()
        if not (answer.endswith("\n") and sys.stdin.isatty()):
            click.echo()
        try:
            return _parse(answer, choices)
        except Invalid as error:
            if not sys.stdin.isatty():
                raise
            say(line(error))


def _parse(answer: str, choices: list[Choice]) -> list[Choice]:
    chosen: list[Choice] = []
    for word in answer.replace(",", " ").lower().split():
        if word in ("all", "named"):
            chosen += (each for each in choices if word == "all" or each.is_found)
            continue
        match = _RANGE.fullmatch(word)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= len(choices):
            raise Invalid(
                f"{word[:20]!r} is not a number from 1 to {len(choices)}; nothing was erased"
            )
        chosen += choices[first - 1 : last]
    return list(dict.fromkeys(chosen))
