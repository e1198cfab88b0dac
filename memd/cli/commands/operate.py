"""The commands that run a daemon and look after it."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from memd.cli.command import Json, Space, connected
from memd.cli.parameters import Option
from memd.cli.terminal import bold, colour, count, dim, line, progress, say, say_json, table
from memd.client.opening import open_memory
from memd.config import Settings
from memd.connection import connect_redis

if TYPE_CHECKING:
    from memd.admin.status import Status
    from memd.metrics import LlmUse, Timing


async def serve(settings: Settings) -> None:
    """Run a worker, and a Redis unless --redis-url names one."""
    from memd.daemon.serve import serve

    await serve(settings)


async def status(settings: Settings, json: Json = False) -> None:
    """Show workers, backlog and dead letters, and how to reach Redis."""
    from memd.admin.status import read_status

    async with connect_redis(settings) as redis:
        found = await read_status(redis, settings)
    if json:
        say_json(found)
    else:
        say(*(dim(name.ljust(13)) + value for name, value in _described(found).items()))


async def spaces(settings: Settings, json: Json = False) -> None:
    """List the spaces and their sizes."""
    from memd.admin.spaces import sizes

    async with open_memory(settings) as memory:
        found = await sizes(memory)
    rows = [
        (s.space, s.turns, s.notes, s.backlog, s.dead, "reindexing" if s.reindexing else s.embedder)
        for s in found
    ]
    if json:
        say_json(found)
    elif rows:
        say(*table(("space", "turns", "notes", "backlog", "dead", "embedder"), rows))
    else:
        say("No spaces yet.")


async def reindex(
    settings: Settings,
    space: Space = "default",
    every: Annotated[bool, Option("--all", help="Every space, one after another.")] = False,
    json: Json = False,
) -> None:
    """Rebuild a space from its turns. The workers use their own embedder and index."""
    from memd.admin.reindex import reindex
    from memd.admin.spaces import sizes

    async with connected(settings) as memory:
        names = [size.space for size in await sizes(memory) if size.turns] if every else [space]
        for name in names:
            with progress(f"Reindexing {name}") as advance:
                turns = await reindex(memory, name, advance)
            if json:
                say_json({"space": name, "turns": turns})
            else:
                say(f"Reindexed {count(turns, 'turn')} in {bold(name)}.")


def _described(status: "Status") -> dict[str, str]:
    age = timedelta(seconds=round(status.oldest_waiting_seconds or 0))
    no_worker = colour("0: no worker is running. Start one with `memd serve`", "red")
    some_dead = colour(f"{status.dead:,}: see `memd dead`", "yellow")
    failed = (f"turn {turn.id!r} in {turn.space!r}: {turn.reason}" for turn in status.failed)
    problems = {"failed": "; ".join(failed), "models": "; ".join(status.model_problems)}
    return {
        "workers": f"{status.workers:,}" if status.workers else no_worker,
        "backlog": f"{status.backlog:,}" + f", the oldest waiting for {age}" * bool(age),
        "dead": some_dead if status.dead else "0",
        **{name: colour(text, "yellow") for name, text in problems.items() if text},
        "spaces": f"{status.spaces:,}",
        "recallable": _timing(status.activity.publish_to_recallable, "turn"),
        "recall": _timing(status.activity.recall, "recall"),
        "llm": _llm_use(status.activity.llm),
        "redis": line(status.redis),
        "connect": line(status.redis_cli),
        "persistence": line(status.persistence),
        **({"given up": line(status.given_up)} if status.given_up else {}),
    }


def _timing(timing: "Timing", noun: str) -> str:
    bounds = {"half": timing.p50, "95%": timing.p95}
    shares = [f"{share} within {bound * 1000:,.10g} ms" for share, bound in bounds.items() if bound]
    return ", ".join([count(timing.count, noun), *shares])


def _llm_use(use: "LlmUse") -> str:
    tokens = f"{use.input_tokens:,} tokens in and {use.output_tokens:,} out"
    return count(use.calls, "call") + f", {use.failures:,} failed, {tokens}" * bool(use.calls)
