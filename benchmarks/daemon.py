"""A real `memd serve`, for a benchmark to talk to."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import anyio

import memd


class Daemon(NamedTuple):
    memory: memd.Memory
    pid: int
    environment: dict[str, str]

    def megabytes(self) -> float:
        """The worker's resident memory."""
        return resident_megabytes(self.pid)


def resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@asynccontextmanager
async def serving(data_dir: str) -> AsyncIterator[Daemon]:
    """A worker with the `MEMD_*` settings of this process, ready, so that start-up is not timed."""
    environment = {**os.environ, "MEMD_DATA_DIR": data_dir}
    command = [sys.executable, "-m", "memd", "serve"]
    async with await anyio.open_process(
        command, env=environment, stdout=None, stderr=None
    ) as worker:
        try:
            while not await _answers(data_dir):
                if worker.returncode is not None:
                    raise SystemExit("memd serve did not start")
                await anyio.sleep(0.2)
            async with memd.connect(data_dir=data_dir, timeout=120) as memory:
                yield Daemon(memory, worker.pid, environment)
        finally:
            with suppress(ProcessLookupError):
                worker.terminate()


async def _answers(data_dir: str) -> bool:
    try:
        async with memd.connect(data_dir=data_dir) as memory:
            await memory.list(space="nothing")
    except memd.Unavailable:
        return False
    return True
