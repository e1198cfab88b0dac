"""Routed against flat recall, with every conversation pooled in one space.

    python -m benchmarks.routing [FILE ...] [--turns N] [--data-dir DIR]

A file is LoCoMo or LongMemEval as published. The default is our own set of agents at work.
`--turns` fills the space up with turns that each join two from our everyday histories.
"""

import random
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import numpy as np
from msgspec.structs import replace

from benchmarks.daemon import serving
from benchmarks.load import SESSION_TURNS, settled_tree
from benchmarks.quality import arguments
from harness.quality.datasets import AGENTS_AT_WORK, EVERYDAY, Conversation, Question, load
from harness.quality.recall import publish, recall_at
from memd import wire
from memd.client.memory import Memory

SPACE = "pooled"


def apart(file: Path, conversation: Conversation) -> Conversation:
    """The same, with ids and sessions that no other conversation has."""
    own = f"{file.name}/{conversation.name}/"
    return Conversation(
        conversation.name,
        [replace(t, id=own + t.id, session=own + t.session) for t in conversation.turns],
        [
            replace(question, evidence=tuple(own + id for id in question.evidence))
            for question in conversation.questions
            if question.evidence
        ],
    )


def filler(count: int) -> Conversation:
    """Turns that answer none of a public benchmark's questions, and seldom repeat."""
    histories, pick, turns = load(EVERYDAY), random.Random(0).choice, []
    for number in range(count):
        if number % SESSION_TURNS == 0:
            said = pick(histories).turns
            at = pick(said).at
        first, second = pick(said), pick(pick(histories).turns)
        names = {"id": f"filler/{number}", "session": f"filler/{number // SESSION_TURNS}"}
        turns.append(replace(first, text=f"{first.text} {second.text}", at=at, **names))
    return Conversation("filler", turns, [])


async def report_tree(memory: Memory) -> int:
    """Returns how many notes there are."""
    tree = await settled_tree(memory, SPACE)
    # One reply cannot hold a large tree.
    domains = [await memory.tree(space=SPACE, topic=each.id, depth=2) for each in tree.topics]
    categories = [category for domain in domains for category in domain.topics]
    sizes = [trace.notes for category in categories for trace in category.topics]
    print(
        f"{sum(sizes)} notes in {len(tree.topics)} domains, {len(categories)} categories and "
        f"{len(sizes)} traces; the largest trace has {max(sizes)}"
    )
    return sum(sizes)


async def measure(memory: Memory, question: Question, strategy: wire.Strategy) -> list[float]:
    """R@10, milliseconds for a request with default settings, and vectors scored."""
    started = time.perf_counter()
    await memory.recall(question.text, space=SPACE, at=question.at, strategy=strategy)
    elapsed = 1000 * (time.perf_counter() - started)
    reply = await memory.recall(
        question.text, space=SPACE, at=question.at, strategy=strategy, k=30, budget=0, explain=True
    )
    turns = list(dict.fromkeys(turn for note in reply.notes for turn in note.turns))
    scored = reply.explain.vectors_scored if reply.explain else None
    return [recall_at(10, turns, question.evidence), elapsed, scored or np.nan]


async def compare(memory: Memory, name: str, questions: Iterable[Question], notes: int) -> None:
    # The strategies take turns, so that both meet the same load.
    table = np.array(
        [[await measure(memory, q, "flat"), await measure(memory, q, "routed")] for q in questions]
    )
    print(f"\n{name}, {len(table)} questions")
    for strategy, figures in ("flat", table[:, 0]), ("routed", table[:, 1]):
        p50, p95 = np.percentile(figures[:, 1], [50, 95])
        print(f"{strategy:7} R@10 {figures[:, 0].mean():.3f}, p50 {p50:.1f} ms, p95 {p95:.1f} ms")
    mean, most = np.nanmean(table[:, 1, 2]), np.nanmax(table[:, 1, 2])
    print(f"routed scored {mean:.0f} vectors ({mean / notes:.1%} of the notes), {most:.0f} at most")


async def main(files: Sequence[Path], turns: int, data_dir: str) -> None:
    sets = {file.name: [apart(file, each) for each in load(file)] for file in files}
    pooled = [each for found in sets.values() for each in found]
    if (missing := turns - sum(len(each.turns) for each in pooled)) > 0:
        pooled.append(filler(missing))
    async with serving(data_dir) as (memory, _, _):
        for conversation in pooled:
            await publish(memory, SPACE, conversation)
        notes = await report_tree(memory)
        for name, found in sets.items():
            if questions := [question for each in found for question in each.questions]:
                await compare(memory, name, questions, notes)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--turns", type=int, default=0)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        anyio.run(main, given.files or [AGENTS_AT_WORK], given.turns, given.data_dir or scratch)
