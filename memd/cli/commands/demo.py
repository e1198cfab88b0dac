"""`memd demo`: a daemon in a temporary directory, a short story, and what it makes of it."""

import signal
import tempfile
import time

import click

from memd import wire
from memd.cli import show
from memd.cli.command import run
from memd.cli.commands.story import USER, story
from memd.cli.terminal import bold, colour, dim, line, paragraph, say
from memd.client.bulk import publish_all
from memd.client.memory import Memory
from memd.connecting import embedded

_SPACE = "ana"
_CORRECTION = "I am allergic to cashews, and not to peanuts."
_QUESTIONS = [
    ("One agent recalls what another was told", "kitchen", "Does Ana have a pet?", 1),
    ("A changed fact: the new one first, the old one kept", "travel", "Where does Ana work?", 2),
    ("A short answer is found by its question", "career", "Which day does Ana fly?", 1),
    ("A repeat strengthens one note", "career", "What is Ana allergic to?", 1),
]


@click.command()
def demo() -> None:
    """Watch three agents share one memory. Nothing is left behind."""
    # Being terminated must stop the child Redis too, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    run(_demo)


async def _demo() -> None:
    say(dim("Starting a Redis and a worker. The first run downloads Redis and a model."))
    with tempfile.TemporaryDirectory(prefix="memd-demo-") as directory:
        async with embedded(directory, timeout=60) as memory:
            turns = story(_SPACE)
            await _publish(memory, turns)
            for question in _QUESTIONS:
                await _ask(memory, *question)
            await _show_profile(memory)
            await _show_links(memory)
            await _show_the_rest(memory, turns[-1].session)
    _heading("Your turn")
    say(
        f"memd serve    {dim('# then, in another terminal:')}",
        'memd publish "I moved to Lisbon in May" --speaker Ana',
        'memd recall "Where does Ana live?"',
    )


async def _publish(memory: Memory, turns: list[wire.Turn]) -> None:
    _heading(f"Three agents publish {len(turns)} turns to one stream")
    started = time.perf_counter()
    await publish_all(memory, enumerate(turns), lambda _, reply: wire.unless_error(reply))
    for session in dict.fromkeys(turn.session for turn in turns):
        first, *others = (turn for turn in turns if turn.session == session)
        agent = colour(f"{first.agent:8}", "cyan")
        say(f"{agent} {line(first.text)} {dim(f'(+{len(others)} turns)')}")
    say(dim(f"All could be recalled {time.perf_counter() - started:.2f} s later."))


async def _ask(memory: Memory, title: str, agent: str, query: str, k: int) -> None:
    _heading(title)
    say(f"{colour(agent, 'cyan')} asks: {query}")
    for note in (await memory.recall(query, space=_SPACE, k=k)).notes:
        say(*show.note(note, scored=True))


async def _show_profile(memory: Memory) -> None:
    _heading("The profile: what always applies, at the head of every context")
    profile = await memory.profile(space=_SPACE, speaker=USER, budget=160)
    say(paragraph(profile.context))

    _heading("A correction: the old note is kept, and leaves the profile")
    [old] = (await memory.recall("What is Ana allergic to?", space=_SPACE, k=1)).notes
    await memory.publish(_CORRECTION, space=_SPACE, speaker=USER, replaces=[old.id], wait=True)
    say(*show.note((await memory.note(old.id, space=_SPACE)).note))
    say(paragraph((await memory.profile(space=_SPACE, speaker=USER, budget=160)).context))


async def _show_links(memory: Memory) -> None:
    _heading("Notes link to each other, across agents")
    notes = (await memory.recall("Halden Labs", space=_SPACE, k=3)).notes
    note = max(notes, key=lambda each: len({link.kind for link in each.links}))
    say(line(note.text))
    for link in note.links:
        other = (await memory.note(link.note, space=_SPACE)).note
        say(f"  {colour(f'{link.kind:10}', 'yellow')} {line(other.text)}  {dim(other.agent)}")


async def _show_the_rest(memory: Memory, session: str) -> None:
    _heading("Every note has a place in a tree of topics")
    say(*show.tree((await memory.tree(space=_SPACE, depth=3)).topics))

    reply = await memory.recall(
        "Where should Ana have dinner?", space=_SPACE, session=session, budget=120
    )
    _heading("The window: short-term memory of one session, which expires")
    for turn in reply.window:
        say(f"{colour(f'{turn.speaker or turn.agent:8}', 'cyan')} {line(turn.text)}")
    _heading(f"Long-term memory to choose a restaurant with: {reply.tokens} tokens for a prompt")
    say(paragraph(reply.context))


def _heading(title: str) -> None:
    say("", bold(f"── {title} ".ljust(78, "─")))
