"""Replies as lines for a person."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from memd import wire
from memd.cli.terminal import bold, colour, count, dim, line, paragraph, rendered

_INDENT = "    "
_SHORT = 160
_REASONS = 8  # Of a note's features; --json has them all.


def reply(answer: wire.Reply) -> Iterator[str]:
    match answer:
        case wire.Recalled():
            yield from _recalled(answer)
        case wire.ProfileReply():
            yield paragraph(answer.context) if answer.context else "The profile is empty."
        case wire.ListReply():
            for item in answer.items:
                if isinstance(item, wire.SessionSummary):
                    yield _session(item)
                else:
                    yield from note(item) if isinstance(item, wire.Note) else turn(item)
            if answer.next:
                yield dim(f"More: --cursor={answer.next}")
            elif not answer.items:
                yield "Nothing found."
        case wire.WindowReply():
            for each in answer.turns:
                yield from turn(each)
            if not answer.turns:
                yield "The window is empty."
        case wire.NoteReply():
            yield from _note_in_full(answer)
        case wire.TreeReply():
            yield from tree(answer.topics) if answer.topics else ["No topics."]
            if answer.truncated:
                yield "There are more. `memd tree TOPIC` shows what is below one of these."
        case wire.Stored():
            verb = "Already had" if answer.duplicate else "Stored"
            notes = f": {' '.join(answer.notes)}" if answer.notes else "."
            yield f"{verb} turn {bold(answer.id)} with {count(len(answer.notes), 'note')}{notes}"
            if answer.masked:
                yield f"Masked {count(answer.masked, 'credential')}."
            if answer.missing:
                yield f"Not found, so not replaced: {line(' '.join(answer.missing))}"
        case wire.Forgotten(turns=0):
            yield "No turn matched."
        case wire.Forgotten():
            yield f"Erased. It was in {count(answer.turns, 'turn')}."
        case wire.Done():
            yield "Done."


def _repeats(item: wire.Note) -> str:
    if (times := len(item.turns)) < 2:
        return ""
    return f"in {times} versions" if item.key else f"said {times} times"


def note(item: wire.Note, *, scored: bool = False, with_space: bool = False) -> Iterator[str]:
    marks = [
        _repeats(item),
        f"superseded by {item.superseded_by}" if item.superseded_by else "",
        "outdated" if item.outdated and not item.superseded_by else "",
        "pinned" if item.pinned else "",
        "generated" if item.generated else "",
    ]
    yield _spaced(
        colour(f"{item.score:.2f}", "green") if scored else "",
        _who_and_when(item),
        dim(f"in {item.space}") if with_space else "",
        dim(item.id),
        *(colour(mark, "yellow") for mark in marks if mark),
    )
    yield paragraph(item.text, _INDENT)
    if item.features:
        weightiest = sorted(item.features.items(), key=lambda pair: -abs(pair[1]))
        yield from (_INDENT + dim(f"{x:+6.2f} {name}") for name, x in weightiest[:_REASONS] if x)


def turn(item: wire.StoredTurn) -> Iterator[str]:
    yield _spaced(_who_and_when(item), dim(item.id), colour("pinned", "yellow") * item.pin)
    yield paragraph(item.text, _INDENT)


def tree(topics: Sequence[wire.Topic]) -> list[str]:
    from rich.text import Text
    from rich.tree import Tree

    def branch(topic: wire.Topic, style: str = "") -> Tree:
        # An only child has the same notes as its parent, so they share a line.
        chain = [topic]
        while len(chain[-1].topics) == 1:
            chain += chain[-1].topics
        details = _spaced(count(topic.notes, "note"), " > ".join(each.id for each in chain))
        node = Tree(Text.assemble((line(topic.label), style), "  ", (line(details), "dim")))
        node.children = [branch(child) for child in chain[-1].topics]
        return node

    return [each for topic in topics for each in rendered(branch(topic, "bold"))]


def when(at: datetime) -> str:
    return at.isoformat(" ", "minutes").removesuffix("+00:00")


def _recalled(answer: wire.Recalled) -> Iterator[str]:
    with_space = len({item.space for item in answer.notes}) > 1
    for item in answer.notes:
        yield from note(item, scored=True, with_space=with_space)
    if not answer.notes:
        yield "Nothing found."
    if answer.window:
        yield from ("", bold("Window"))
        for each in answer.window:
            yield from turn(each)
    if explain := answer.explain:
        scored = explain.vectors_scored
        yield dim(f"Strategy: {explain.strategy}" + f", {scored} vectors scored" * bool(scored))
        yield from (_INDENT + dim(" ".join(step)) for step in explain.path)


def _note_in_full(answer: wire.NoteReply) -> Iterator[str]:
    item = answer.note
    yield from note(item)
    yield ""
    fields: dict[str, Sequence[object]] = {
        "context": [item.context],
        "kind": [item.kind],
        "session": [item.session],
        "turns": [", ".join(item.turns)],
        "key": [item.key],
        "meta": [item.meta and msgspec.json.encode(item.meta).decode()],
        "keywords": [", ".join(item.keywords)],
        "tags": [", ".join(item.tags)],
        "topic": [" > ".join(item.path)],
        "links": [
            f"{link.note}  {link.kind}" + " (generated)" * link.generated for link in item.links
        ],
        "history": list(map(_change, answer.history)),
        "before": list(map(_in_short, answer.before)),
        "after": list(map(_in_short, answer.after)),
    }
    for name, values in fields.items():
        for index, value in enumerate(filter(None, values)):
            yield dim(("" if index else name).ljust(10)) + line(value)


def _in_short(item: wire.StoredTurn) -> str:
    text = item.text if len(item.text) <= _SHORT else item.text[:_SHORT] + "…"
    return f"{item.source or item.speaker or item.role}: {text}"


def _change(entry: wire.HistoryEntry) -> str:
    return _spaced(
        when(entry.at),
        entry.change,
        {True: "useful", False: "not useful", None: ""}[entry.useful],
        {True: "pinned", False: "unpinned", None: ""}[entry.pin],
        {True: "outdated", False: "current", None: ""}[entry.outdated],
        entry.kind or "",
        f"turn {entry.turn}" if entry.turn else "",
        f"note {entry.note}" if entry.note else "",
        " ".join(f"+{tag}" for tag in entry.tags),
        entry.context or "",
        "(generated)" if entry.generated else "",
    )


def _session(item: wire.SessionSummary) -> str:
    times = dim(f"{when(item.first)} to {when(item.last)}")
    live = colour("live", "green") * item.live
    return _spaced(colour(item.session, "cyan"), count(item.turns, "turn"), times, live)


def _who_and_when(item: wire.Note | wire.StoredTurn) -> str:
    return _spaced(
        dim(when(item.at)),
        colour(item.source or item.speaker or item.key or item.role, "cyan"),
        dim(f"via {item.agent}") if item.agent else "",
    )


def _spaced(*parts: str) -> str:
    return "  ".join(filter(None, parts))
