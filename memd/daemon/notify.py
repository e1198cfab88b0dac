"""systemd's notification protocol: readiness, and a watchdog that hears only of progress."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

import anyio


def notify(state: str) -> None:
    """Tell the service manager, if there is one."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        path = "\0" + address[1:] if address.startswith("@") else address
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, path)


async def feed_watchdog(is_moving: Callable[[], bool]) -> None:
    limit = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
    while limit:
        if is_moving():
            notify("WATCHDOG=1")
        await anyio.sleep(limit / 3)
