"""Speed and size with default settings, each beside what it is compared with, in one run.

    python -m benchmarks.speed LOCOMO_FILE [--plot docs/speed.svg]

mem0 is installed into a temporary environment. Run this on a quiet machine: it takes minutes.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
import venv
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import numpy as np
from huggingface_hub import snapshot_download

from benchmarks.daemon import Daemon, cpu_seconds, serving
from benchmarks.load import endless, redis_bytes, settled_tree, store, store_at_once, time_recalls
from benchmarks.plot import Measure, plot, table
from harness.quality.datasets import Conversation, load
from harness.quality.recall import events_of
from memd.config import Settings
from memd.inference.load import ENGLISH, load_embedder

_TIMED_TURNS = 3000


async def bare_embedder(conversations: list[Conversation]) -> float:
    """Turns per second with nothing else to do: all sorted by length, on every core."""
    embedder = await load_embedder(Settings())
    texts = [turn.text for conversation in conversations for turn in conversation.turns]
    started = time.perf_counter()
    await embedder.embed(texts)
    return len(texts) / (time.perf_counter() - started)


def mem0(conversations: list[Conversation], scratch: Path) -> tuple[str, float, float]:
    """Its version, turns per second, and median milliseconds for a search."""
    venv.create(scratch / "mem0", with_pip=True)
    python = scratch / "mem0/bin/python"
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "mem0ai", "onnxruntime", "tokenizers>=1"], check=True
    )
    job = {
        "model": snapshot_download(ENGLISH, local_files_only=True),
        "scratch": str(scratch),
        "conversations": {
            each.name: {
                "turns": [turn.text for turn in each.turns],
                "questions": [question.text for question in each.questions],
            }
            for each in conversations
        },
    }
    script = Path(__file__).with_name("peer_mem0.py")
    found = json.loads(
        subprocess.check_output([python, "-I", script], input=json.dumps(job).encode())
    )
    turns = sum(len(each.turns) for each in conversations)
    return found["version"], turns / found["ingest"], 1000 * statistics.median(found["searches"])


async def one_at_a_time(daemon: Daemon, conversations: list[Conversation]) -> float:
    """Turns per second when each conversation waits for the one before, in a space of its own."""
    seconds = 0.0
    for each in conversations:
        events = events_of(f"{each.name} alone", each)
        seconds += len(events) / await store_at_once(daemon.memory, events)
    return sum(len(each.turns) for each in conversations) / seconds


async def recalls_during_import(
    daemon: Daemon, conversations: list[Conversation], questions: list[tuple[str, str]]
) -> list[float]:
    times: list[float] = []
    is_importing = True

    async def ask() -> None:
        while is_importing:
            times.extend(
                await time_recalls(daemon.memory, [questions[len(times) % len(questions)]])
            )
            await anyio.sleep(0.01)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(ask)
        await store(daemon.memory, islice(endless("import", conversations, seed=1), 5000))
        is_importing = False
    return times


async def single_turns(daemon: Daemon, conversation: Conversation) -> list[float]:
    times = []
    for event in events_of("one by one", conversation)[:300]:
        await anyio.sleep(0.03)
        started = time.perf_counter()
        await daemon.memory.call(event)
        times.append(1000 * (time.perf_counter() - started))
    return times


async def recalls_in_conversation(daemon: Daemon, conversation: Conversation) -> list[float]:
    """A turn is stored between any two recalls, and each recall has its session's window."""
    events, times = events_of("talking", conversation), []
    earlier = max(len(events) - len(conversation.questions), 0)
    await store(daemon.memory, events[:earlier])
    for event, question in zip(events[earlier:], conversation.questions, strict=False):
        await daemon.memory.call(event)
        await anyio.sleep(0.03)
        asked = [("talking", question.text)]
        times += await time_recalls(daemon.memory, asked, session=event.session)
    return times


async def growth(
    daemon: Daemon, conversations: list[Conversation], questions: list[tuple[str, str]]
) -> list[tuple[float, float]]:
    """Turns per second and median recall milliseconds of one space, at 10,000 and 100,000 turns."""
    turns, size, results = endless("growing", conversations), 0, []
    for goal in 10_000, 100_000:
        await store(daemon.memory, islice(turns, goal - size - _TIMED_TURNS))
        rate, size = await store(daemon.memory, islice(turns, _TIMED_TURNS)), goal
        await settled_tree(daemon.memory, "growing")
        times = await time_recalls(daemon.memory, [("growing", text) for _, text in questions])
        results.append((rate, statistics.median(times)))
    return results


def shell_ms(daemon: Daemon, *command: str | Path) -> float:
    times = []
    for _ in range(15):
        started = time.perf_counter()
        subprocess.run(command, env=daemon.environment, check=True, capture_output=True)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


async def recall_floor(daemon: Daemon, questions: list[tuple[str, str]]) -> str:
    """What every recall pays before it looks anything up."""
    embedder, empty, embedding = await load_embedder(Settings()), [], []
    for space, question in questions:
        started = time.perf_counter()
        await daemon.memory.window("none", space=space)
        answered = time.perf_counter()
        await embedder.embed_query(question)
        empty.append(1000 * (answered - started))
        embedding.append(1000 * (time.perf_counter() - answered))
    return (
        f"A request with nothing to read takes {statistics.median(empty):.1f} ms, "
        f"and embedding a question {statistics.median(embedding):.1f} ms."
    )


async def measure(conversations: list[Conversation], scratch: Path) -> list[Measure]:
    version, peer_rate, peer_ms = mem0(conversations, scratch)
    bare = await bare_embedder(conversations)
    events = [event for each in conversations for event in events_of(each.name, each)]
    questions = [(each.name, asked.text) for each in conversations for asked in each.questions]

    async with serving(str(scratch / "memd")) as daemon:
        empty = await redis_bytes(daemon.memory)
        rate = await store_at_once(daemon.memory, events)
        for each in conversations:
            await daemon.memory.tree(space=each.name)
        per_turn = (await redis_bytes(daemon.memory) - empty) / len(events) / 1024
        spent = cpu_seconds(daemon.pid)
        idle = await time_recalls(daemon.memory, questions)
        per_core = len(questions) / (cpu_seconds(daemon.pid) - spent)
        notes_only = statistics.median(await time_recalls(daemon.memory, questions, budget=0))
        talking = statistics.median(await recalls_in_conversation(daemon, conversations[0]))
        print(await recall_floor(daemon, questions))
        alone = await one_at_a_time(daemon, conversations)
        busy = await recalls_during_import(daemon, conversations, questions)
        single = statistics.median(await single_turns(daemon, conversations[0]))
        importing = shell_ms(daemon, sys.executable, "-c", "import memd")
        space, question = questions[0]
        command = Path(sys.executable).with_name("memd"), "recall", question, "--space", space
        shell = shell_ms(daemon, *command)
        small, large = await growth(daemon, conversations, questions)
        megabytes = daemon.megabytes()

    idle_p50, idle_p95 = np.percentile(idle, [50, 95])
    peer = f"mem0 {version}"
    return [
        Measure("Recall, median", "ms", idle_p50, peer_ms, peer),
        Measure("Recall with `budget` 0, median", "ms", notes_only, peer_ms, peer),
        Measure("Recall after each new turn, median", "ms", talking, idle_p50, "when idle"),
        Measure(
            "Recall during an import, p95", "ms", np.percentile(busy, 95), idle_p95, "when idle"
        ),
        Measure("Recall at 100,000 turns, median", "ms", large[1], small[1], "at 10,000"),
        Measure("Recalls for a second of the worker's CPU", "recalls", per_core),
        Measure("Storing in five spaces at once", "turns/s", rate, peer_rate, peer),
        Measure("The same", "turns/s", rate, bare, "the embedder alone"),
        Measure("Storing in one space", "turns/s", alone, rate, "in five at once"),
        Measure("Storing at 100,000 turns", "turns/s", large[0], small[0], "at 10,000"),
        Measure("One turn, from published to recallable, median", "ms", single),
        Measure("Redis memory for a turn", "KB", per_turn),
        Measure("The worker's memory after all of this", "MB", megabytes),
        Measure("`python -c 'import memd'`", "ms", importing),
        Measure("`memd recall` from a shell", "ms", shell),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--plot", type=Path, help="write the plot here, as SVG")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        measures = anyio.run(measure, load(given.file), Path(folder))
    print(table(measures))
    if given.plot:
        given.plot.write_text(plot(measures))
