"""The commands that run a daemon and look after it."""

from datetime import timedelta

from memd.admin.status import read_status
from memd.cli.command import Json
from memd.cli.terminal import colour, count, dim, line, say, say_json
from memd.config import Settings
from memd.connection import connect_redis
from memd.metrics import LlmUse, Timing


async def serve(settings: Settings) -> None:
    """Run a worker, and a Redis unless --redis-url names one."""
    from memd.daemon.serve import serve

    await serve(settings)


async def status(settings: Settings, json: Json = False) -> None:
    """Show workers, backlog and dead letters, and how to reach Redis."""
    async with connect_redis(settings) as redis:
        found = await read_status(redis, settings)
    if json:
        return say_json(found)

    age = timedelta(seconds=round(found.oldest_waiting_seconds or 0))
    fields = {
        "workers": f"{found.workers:,}"
        if found.workers
        else colour("0: no worker is running. Start one with `memd serve`", "red"),
        "backlog": f"{found.backlog:,}" + f", the oldest waiting for {age}" * bool(age),
        "dead": colour(f"{count(found.dead, 'event')}: see `memd dead`", "yellow")
        if found.dead
        else "0",
        "spaces": f"{found.spaces:,}",
        "recallable": _timing(found.activity.publish_to_recallable, "turn"),
        "recall": _timing(found.activity.recall, "recall"),
        "llm": _llm_use(found.activity.llm),
        "redis": line(found.redis),
        "connect": line(found.redis_cli),
        "persistence": line(found.persistence),
    }
    say(*(dim(name.ljust(13)) + value for name, value in fields.items()))


def _timing(timing: Timing, noun: str) -> str:
    bounds = {"half": timing.p50, "95%": timing.p95}
    shares = [f"{share} within {bound * 1000:,.10g} ms" for share, bound in bounds.items() if bound]
    return ", ".join([count(timing.count, noun), *shares])


def _llm_use(use: LlmUse) -> str:
    tokens = f"{use.input_tokens:,} tokens in and {use.output_tokens:,} out"
    return count(use.calls, "call") + f", {use.failures:,} failed, {tokens}" * bool(use.calls)
