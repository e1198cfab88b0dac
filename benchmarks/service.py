"""Check memd as a service: rolling restarts, an MQTT gateway that is killed, and idle CPU.

    python -m benchmarks.service

Every part is a real process on loopback. Idle CPU is read from /proc, so that part needs Linux.
"""

import argparse
import tempfile
import time
from pathlib import Path

import anyio

from benchmarks.daemon import cpu_seconds
from harness.faults.restarts import mqtt_faults, rolling_restart
from harness.servers import plain_redis
from harness.services import Service, mosquitto


def idle_cpu(directory: Path, seconds: float) -> dict[str, float]:
    """Percent of one core, for a worker with both doors open and for its Redis."""
    with (
        plain_redis(directory) as redis,
        mosquitto(directory) as broker,
        Service(redis_url=redis.url, mqtt_url=broker.url) as worker,
    ):
        worker.wait_for()
        time.sleep(2)
        pids = {"worker": worker.process.pid, "redis": redis.process.pid}
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(seconds)
        return {
            name: round((cpu_seconds(pid) - before[name]) / seconds * 100, 2)
            for name, pid in pids.items()
        }


def main() -> None:
    checks = {
        "rolling": lambda directory: anyio.run(rolling_restart, directory, 10),
        "mqtt": lambda directory: anyio.run(mqtt_faults, directory, 1000, 4),
        "idle": lambda directory: idle_cpu(directory, 60),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=checks)
    only = parser.parse_args().only
    for name in [only] if only else checks:
        with tempfile.TemporaryDirectory() as directory:
            print(name, checks[name](Path(directory)))


if __name__ == "__main__":
    main()
