import json
import sys

import anyio
import pytest

from memd import wire
from memd.client.opening import open_memory
from memd.daemon.embedded import running
from memd.wire.http import MAX_BODY_BYTES
from memd.wire.messages import AGENT_EVENTS
from tests.gateways.serving import open_door

MEMD = [sys.executable, "-c", "from memd.cli import main; main()"]


@pytest.fixture
async def door(memory):
    async with open_door(memory) as door:
        yield door


async def next_event(lines):
    fields = {}
    with anyio.fail_after(30):
        async for line in lines:
            if line and not line.startswith(":"):
                fields.update([line.split(": ", 1)])
            elif fields:
                return fields
    return None


async def test_what_is_published_can_be_recalled_and_forgotten(door, space):
    door.client.headers = await door.headers(space)
    turn = {"space": space, "id": "t1", "text": "I moved to Lisbon", "at": 1748854800}
    stored = (await door.client.post("/v1/events", json=turn)).json()
    question = {"space": space, "id": "q1", "query": "Where do I live?"}
    recalled = (await door.client.post("/v1/requests", json=question)).json()
    assert (stored["type"], stored["id"], recalled["id"]) == ("stored", "t1", "q1")
    assert [note["id"] for note in recalled["notes"]] == stored["notes"]
    status = (await door.client.get("/v1/status", params={"space": space})).json()
    version = status.pop("version")
    assert status == {"turns": 1, "notes": 1, "backlog": 0, "dead": 0, "worker": True}

    mark = {"type": "mark", "space": space, "note": stored["notes"][0], "pin": True}
    await door.client.post("/v1/events", json=mark)
    status = (await door.client.get("/v1/status", params={"space": space})).json()
    assert status["version"] != version

    await door.client.post("/v1/events", json={"type": "forget", "space": space, "turn": "t1"})
    assert (await door.client.post("/v1/requests", json=question)).json()["notes"] == []


async def test_reply_to_never_reaches_a_stream(door, memory, space):
    door.client.headers = await door.headers(space)
    message = {"space": space, "reply_to": space}
    queued = await door.client.post("/v1/events?wait=false", json=message | {"text": "I like tea"})
    await door.client.post("/v1/events", json=message | {"text": "I like hiking"})
    after = {"type": "list", "after": queued.json()["entry"]}
    listed = await door.client.post("/v1/requests", json=message | after)
    assert (queued.status_code, len(listed.json()["items"])) == (202, 2)
    assert not await memory.transport.redis.call("EXISTS", memory.transport.keys.replies(space))


async def test_each_error_has_its_status_and_names_its_cause(door, space):
    door.client.headers = await door.headers(space)
    await door.client.post("/v1/events", json={"space": space, "id": "t1", "text": "one"})
    for path, body, status, cause in [
        ("events", {"id": "t1", "text": "two"}, 409, "id"),
        ("events", {"txet": "a", "text": "b"}, 400, "txet"),
        ("events", {"text": "a" * (2**20 + 1)}, 413, "text"),
        ("events", {"type": "reindex"}, 403, "operator"),
        ("events?wiat=false", {"text": "a"}, 400, "wiat"),
        ("requests", {"k": 0}, 400, "`k`"),
        ("requests", {"type": "note", "note": "none"}, 404, "note"),
        ("requests", b"[]", 400, "JSON object"),
        ("requests", b'{"space": "\xff"}', 400, "JSON object"),
        ("requests", b'{"space": "\\ud800"}', 400, "JSON object"),
        ("requests", b'{"filter":' + b"[" * 100_000, 413, "deep"),
        ("recall", {}, 404, "openapi"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body | {"space": space})
        reply = await door.client.post(f"/v1/{path}", content=content)
        assert (reply.status_code, cause in reply.json()["message"]) == (status, True), reply.text


async def test_a_refusal_carries_the_id_of_its_message(door, space):
    message = {"space": space, "id": "q1", "k": 0}
    reply = await door.client.post("/v1/requests", json=message, headers=await door.headers(space))
    assert reply.json()["id"] == "q1"


async def test_with_no_worker_an_event_is_queued_and_a_request_says_so(settings, space):
    async with open_memory(settings) as memory, open_door(memory) as door:
        door.client.headers = await door.headers(space)
        queued = await door.client.post("/v1/events?wait=false", json={"space": space, "text": "a"})
        asked = await door.client.post("/v1/requests", json={"space": space})
    assert (queued.status_code, asked.status_code) == (202, 503)
    assert "no worker" in asked.json()["message"]


@pytest.mark.parametrize("path", ["/v1/events", "/v1/requests", "/mcp"])
async def test_a_large_body_is_refused_before_it_is_sent(door, space, path):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {await door.token(space)}\r\n"
        f"Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n"
    )
    async with await anyio.connect_tcp("127.0.0.1", door.client.base_url.port) as connection:
        await connection.send(head.encode())
        with anyio.fail_after(30):
            assert (await connection.receive()).startswith(b"HTTP/1.1 413")


async def test_the_body_limit_holds_for_chunks_and_admits_the_longest_text(door, space):
    async def chunks():
        for _ in range(MAX_BODY_BYTES // 2**20 + 1):
            yield b" " * 2**20

    door.client.headers = await door.headers(space)
    assert (await door.client.post("/v1/events", content=chunks())).status_code == 413
    longest = {"space": space, "text": "\1" * 2**20, "notes": False}
    assert (await door.client.post("/v1/events", json=longest)).status_code == 200


async def test_a_watch_resumes_from_its_last_event_id(door, memory, space):
    door.client.headers = await door.headers(space, write=False)

    def watch(last=""):
        headers = {"last-event-id": last}
        return door.client.stream("GET", "/v1/watch", params={"space": space}, headers=headers)

    async with watch() as response:
        assert response.headers["content-type"] == "text/event-stream"
        event = await next_event(response.aiter_lines())
    for text in ("I like tea", "event: forged", "I moved to Lisbon"):
        await memory.publish("The vault code is 4711", space=f"{space}0", wait=True)
        await memory.publish(text, space=space, wait=True)
        async with watch(event["id"]) as response:
            lines = response.aiter_lines()
            assert await next_event(lines) == {"id": event["id"]}
            event = await next_event(lines)
        assert (event["event"], json.loads(event["data"])["text"]) == ("note", text)


@pytest.mark.parametrize("published", [[], ["The vault code is 4711"]])
async def test_revoking_a_token_ends_its_watch(door, memory, space, published):
    token = await door.token(space)
    door.client.headers = {"authorization": f"Bearer {token}"}
    async with door.client.stream("GET", "/v1/watch", params={"space": space}) as response:
        lines = response.aiter_lines()
        await next_event(lines)
        await door.tokens.revoke(token)
        for text in published:
            await memory.publish(text, space=space)
        assert json.loads((await next_event(lines))["data"])["code"] == "forbidden"
        assert await next_event(lines) is None


async def test_watches_are_limited_and_end_when_the_daemon_stops(door, space, monkeypatch):
    monkeypatch.setattr("memd.gateways.http.limits.WATCHES_PER_TOKEN", 1)
    door.client.headers = await door.headers(space)
    async with door.client.stream("GET", "/v1/watch", params={"space": space}) as response:
        lines = response.aiter_lines()
        await next_event(lines)
        assert (await door.client.get("/v1/watch", params={"space": space})).status_code == 503
        door.stopping.set()
        assert await next_event(lines) is None


async def test_the_command_line_creates_lists_and_revokes_tokens(door, memory, space, environment):
    async def run(*words):
        return (await anyio.run_process([*MEMD, "token", *words], env=environment)).stdout.decode()

    [token] = (await run("create", "--space", space)).splitlines()
    door.client.headers = {"authorization": f"Bearer {token}"}
    assert (await door.client.post("/v1/events", json={"space": space, "text": "a"})).is_success
    stored = await memory.transport.redis.call("HGETALL", memory.transport.keys.tokens)
    listed = await run("list")
    assert token[5:17] not in repr(stored) + listed

    [row] = (row for row in listed.splitlines() if space in row)
    await run("revoke", row.split()[0])
    assert (await door.client.get("/v1/spaces")).status_code == 401

    [admin] = (await run("create", "--admin")).splitlines()
    door.client.headers = {"authorization": f"Bearer {admin}"}
    made = (await door.client.post("/v1/tokens", json={"write": [space]})).json()
    await run("revoke", admin, "--keep-made")
    assert await door.tokens.find(made["token"]) and not await door.tokens.find(admin)


async def test_schemathesis_finds_no_server_error(settings, models, space, tmp_path):
    # It revokes the tokens that it finds, so it gets a worker that no other test uses.
    async with (
        running(settings, models),
        open_memory(settings, timeout=30) as memory,
        open_door(memory) as door,
    ):
        await run_schemathesis(door, memory, space, tmp_path)


async def run_schemathesis(door, memory, space, tmp_path):
    await memory.publish("I moved to Lisbon in May. Ben likes tea.", space=space, wait=True)
    # A made-up space is empty, so requests are steered to this one, and events away from it.
    document = (await door.client.get("/openapi.json")).json()
    for kind in (*wire.Request.__args__, *AGENT_EVENTS):
        name = space if issubclass(kind, wire.Read) else f"{space}-events"
        document["components"]["schemas"][kind.__name__]["properties"]["space"]["enum"] = [name]
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    door.stopping.set()  # So that each watch ends.

    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"]
    command += ["run", "openapi.json", "--url", door.url, "--seed", "1", "--phases", "fuzzing"]
    command += [
        "--header",
        f"Authorization: Bearer {await door.token(admin=True)}",
        "--checks",
        checks,
    ]
    command += ["--max-examples", "30", "--no-shrink", "--suppress-health-check", "all"]
    result = await anyio.run_process(command, cwd=tmp_path, check=False)
    assert result.returncode == 0, result.stdout.decode()
    assert b"Tested: 10" in result.stdout


async def test_a_note_is_replaced_and_marked(door, space):
    async def post(path, **fields):
        return (await door.client.post(f"/v1/{path}", json={"space": space, **fields})).json()

    door.client.headers = await door.headers(space)
    [old] = (await post("events", text="The filter is new"))["notes"]
    assert (await post("events", text="It is clogged", replaces=[old, "x"]))["missing"] == ["x"]
    assert (await post("events", type="mark", note=old, kind="event"))["type"] == "done"
    note = (await post("requests", type="note", note=old))["note"]
    assert (note["outdated"], note["kind"]) == (True, "event")
