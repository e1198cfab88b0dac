"""One space as it grows to a million turns: ingest rate, memory and recall time.

    python -m benchmarks.million LOCOMO_FILE [--turns 1000000]

A stand-in embedder that costs almost nothing takes the model's place, so these are the costs of
memd and Redis alone. The worker and the client share this process. Allow 5 GB of memory, and
twice that of disk, for a million turns.
"""

import argparse
import os
import time
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import numpy as np

from benchmarks.daemon import resident_megabytes
from benchmarks.load import endless, redis_bytes, settled_tree, store, time_recalls
from harness.ailing import hashed_models
from harness.quality.datasets import Conversation, load
from memd.client.opening import open_memory
from memd.config import Settings
from memd.daemon.embedded import running

_SPACE = "million"
_SIZES = (1000, 3000, 10_000, 30_000, 100_000, 300_000)
_QUESTIONS = 200
# Close enough that a million turns do not reach into the future.
_SESSIONS_APART = timedelta(minutes=30)
_COLUMNS = (
    *("Turns", "Notes", "Turns/s", "CPU ms a turn", "Redis MB", "KB a turn"),
    *("Worker MB", "Recall p50 ms", "Recall p95 ms"),
)


async def grow(conversations: list[Conversation], most: int, data_dir: Path) -> None:
    """Rates are those since the row before. CPU time is this process's, and leaves Redis out."""
    asked = [(_SPACE, question.text) for each in conversations for question in each.questions]
    questions = asked[:: max(len(asked) // _QUESTIONS, 1)][:_QUESTIONS]
    turns, stored = endless(_SPACE, conversations, apart=_SESSIONS_APART), 0
    settings = Settings(data_dir=data_dir)
    async with (
        running(settings, await hashed_models()) as worker,
        open_memory(settings, timeout=600) as memory,
    ):
        empty = await redis_bytes(memory)
        print("| " + " | ".join(_COLUMNS) + " |\n" + "|---" * len(_COLUMNS) + "|")
        for size in *(size for size in _SIZES if size < most), most:
            started = time.process_time()
            rate = await store(memory, islice(turns, size - stored))
            await settled_tree(memory, _SPACE)
            cpu_ms, stored = 1000 * (time.process_time() - started) / (size - stored), size
            used = await redis_bytes(memory) - empty
            p50, p95 = np.percentile(await time_recalls(memory, questions), [50, 95])
            notes = (await worker.store.open(_SPACE)).state.size.notes
            print(
                f"| {size:,} | {notes:,} | {rate:.0f} | {cpu_ms:.2f} | {used / 2**20:,.0f} "
                f"| {used / size / 1024:.2f} | {resident_megabytes(os.getpid()):.0f} "
                f"| {p50:.1f} | {p95:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--turns", type=int, default=1_000_000)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        anyio.run(grow, load(given.file), given.turns, Path(folder))
