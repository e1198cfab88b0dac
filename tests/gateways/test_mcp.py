import json
import signal
import subprocess
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memd.config import Settings
from memd.connection import connect_redis
from memd.errors import Unavailable
from memd.gateways.mcp import create_server
from tests.gateways.serving import open_door

MEMD = [sys.executable, "-c", "from memd.cli import main; main()"]
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "editor", "version": "1"},
}


def editor(environment, *words):
    return Client(
        StdioServerParameters(command=MEMD[0], args=[*MEMD[1:], "mcp", *words], env=environment)
    )


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def test_the_official_client_remembers_recalls_and_forgets(environment, memory, space):
    await memory.publish("The team deploys on Tuesdays", space=f"{space}-team", wait=True)
    await memory.publish("The vault code is 4711", space=f"{space}-other", wait=True)
    async with editor(environment, "--space", space, "--also", f"{space}-team") as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["remember", "recall", "list", "forget"]
        assert not any("space" in tool.input_schema["properties"] for tool in tools)

        await call(client, "remember", text="Billing uses Postgres because it needs joins")
        found = await call(client, "recall", query="Which database does billing use?")
        best = json.loads(found.splitlines()[0])
        assert best["text"] == "Billing uses Postgres because it needs joins"
        assert "Tuesdays" in await call(client, "recall", query="When do we deploy?")
        assert "4711" not in await call(client, "recall", query="vault")
        for tool, arguments, unknown in [
            ("recall", {"query": "vault", "space": f"{space}-other"}, "space"),
            ("recall", {"q": "Which database?"}, "q"),
            ("remember", {"text": "Ana likes tea", "pinned": True}, "pinned"),
        ]:
            refused = await client.call_tool(tool, arguments)
            assert refused.is_error and f"unknown argument `{unknown}`" in refused.content[0].text
        assert "Postgres" in await call(client, "recall", query=None)
        assert "tea" not in await call(client, "list", cursor=None)
        await call(client, "remember", text="Ben likes coffee", key=None, pin=None)
        assert (await client.call_tool("remember", {"text": None})).is_error
        assert "Postgres" in (await client.read_resource("memd://briefing")).contents[0].text
        assert "Postgres" in await call(client, "list")

        refused = await client.call_tool("remember", {"text": ""})
        assert refused.is_error and "`text` must not be empty" in refused.content[0].text
        assert await call(client, "forget", id=best["id"]) == "Forgotten."
        assert "Postgres" not in await call(client, "list")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http_the_token_decides_the_space_and_the_tools(memory, space, mode):
    async with open_door(memory) as door:

        async def use(headers, tool, **arguments):
            async with (
                httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
                Client(streamable_http_client(f"{door.url}/mcp", http_client=http), mode=mode) as c,
            ):
                return await c.call_tool(tool, arguments)

        writer, reader = await door.headers(space), await door.headers(space, write=False)
        assert not (await use(writer, "remember", text="Ana likes tea")).is_error
        assert (await use(reader, "remember", text="Ana likes coffee")).is_error
        assert "tea" in (await use(reader, "recall", query="drinks")).content[0].text
        stranger = await door.headers(f"{space}0")
        assert "tea" not in (await use(stranger, "recall", query="drinks")).content[0].text
    assert [note.text for note in (await memory.list(space=space)).items] == ["Ana likes tea"]


@pytest.mark.parametrize("leaving", ["stdin", signal.SIGTERM, signal.SIGKILL])
async def test_two_editors_share_a_memory_and_either_may_close(environment, tmp_path, leaving):
    environment = {name: value for name, value in environment.items() if "MEMD_" not in name}
    environment["MEMD_DATA_DIR"] = str(tmp_path)
    remember = {"name": "remember", "arguments": {"text": "Ana likes tea"}}
    # The first is spoken to by hand, so that every byte of its stdout is seen.
    with subprocess.Popen(  # noqa: ASYNC220
        [*MEMD, "mcp"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as first:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=first.stdin, flush=True)
            return "id" in message and json.loads(first.stdout.readline())["result"]

        send(id=1, method="initialize", params=HELLO)
        send(method="notifications/initialized")
        assert not send(id=2, method="tools/call", params=remember)["isError"]
        async with editor(environment) as second:
            assert "tea" in await call(second, "recall", query="What does Ana drink?")
            first.stdin.close() if leaving == "stdin" else first.send_signal(leaving)
            assert first.stdout.read() == ""
            assert "tea" in await call(second, "recall", query="What does Ana drink?")
            await call(second, "remember", text="Ben likes coffee")

    with anyio.fail_after(30), pytest.raises(Unavailable):
        async with connect_redis(Settings(data_dir=str(tmp_path))) as redis:
            while await redis.call("PING"):  # noqa: ASYNC110
                await anyio.sleep(0.1)


async def test_recall_takes_the_users_days_and_tags(memory, space):
    for drink, at, tags in [
        ("tea", "2025-06-01T23:30+12:00", ["home"]),
        ("coffee", "2025-06-02T00:30+12:00", ["work"]),
        ("juice", "2025-06-02T23:30+12:00", []),
        ("milk", "2025-06-03T00:30+12:00", ["home"]),
    ]:
        await memory.publish(f"Ana drank {drink}", space=space, session=drink, at=at, tags=tags)

    async with Client(create_server(memory.bind(space, zone="Pacific/Auckland"))) as client:

        async def drinks(**arguments):
            found = await call(client, "recall", **{"query": "What did Ana drink?"} | arguments)
            return {each for each in ("tea", "coffee", "juice", "milk") if f"drank {each}" in found}

        assert await drinks(since="2025-06-02", until="2025-06-02") == {"coffee", "juice"}
        assert await drinks(until="2025-06-02T12:00", tags=[]) == {"tea", "coffee"}
        assert await drinks(tags=["home"], since=None) == {"tea", "milk"}
        assert await drinks(query="", tags=["home", "work"], since="2025-06-02") == {
            "coffee",
            "milk",
        }
        refused = await client.call_tool("recall", {"since": "last week"})
        assert refused.is_error and "`since` must be a day" in refused.content[0].text


@pytest.mark.parametrize("told_by", ["cwd", "CLAUDE_PROJECT_DIR", "WORKSPACE_FOLDER_PATHS"])
async def test_nothing_is_remembered_from_a_project_that_opted_out(
    environment, memory, space, tmp_path, told_by
):
    project = tmp_path / "shop"
    (project / "src").mkdir(parents=True)
    server = StdioServerParameters(
        command=MEMD[0],
        args=[*MEMD[1:], "mcp", "--space", space],
        env=environment | {"HOME": str(tmp_path), told_by: str(project)},
        cwd=project / "src" if told_by == "cwd" else tmp_path,
    )
    async with Client(server) as client:
        [note] = json.loads(await call(client, "remember", text="We use Postgres"))["remembered"]
        (project / ".memd-off").touch()
        refused = await client.call_tool("remember", {"text": "The client is Acme"})
        assert refused.is_error and ".memd-off" in refused.content[0].text
        assert await call(client, "forget", id=note) == "Forgotten."
    assert (await memory.list(space=space, of="turns")).items == []
