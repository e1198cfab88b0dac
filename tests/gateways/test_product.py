"""What a product with many customers needs of HTTP: tokens, batches, records and exports."""

import json
import sys

import anyio
import httpx
import pytest

import memd
from memd import wire
from memd.client.opening import open_memory
from memd.gateways.http.app import openapi
from memd.gateways.http.limits import BURST_SECONDS, Limits, RateLimited
from memd.gateways.http.tokens import Tokens
from memd.wire.http import MAX_BATCH
from memd.wire.schemas import reachable
from tests.gateways.serving import open_door

MEMD = [sys.executable, "-c", "from memd.cli import main; main()"]


@pytest.fixture
async def door(memory):
    async with open_door(memory) as door:
        yield door


async def texts(memory, space):
    page = await memory.list(space=space, of="turns", k=200, wait_ms=30_000)
    return [turn.text for turn in reversed(page.items)]


async def test_a_customers_whole_life_needs_only_http(door, space):
    handbook, source = f"{space}-handbook", "https://example.com/handbook/refunds"
    admin = await door.headers(admin=True)

    async def send(headers, method, path, body=None, status=200):
        reply = await door.client.request(method, f"/v1/{path}", json=body, headers=headers)
        assert reply.status_code == status, reply.text
        return reply.text if path.startswith("export") else reply.json()

    pages = ["A refund takes five working days to arrive.", "Parcels are shipped from Rotterdam."]
    sources = [source, "https://example.com/handbook/shipping"]
    documents = [
        {"space": handbook, "text": text, "source": url}
        for text, url in zip(pages, sources, strict=True)
    ]
    await send(admin, "POST", "events", documents)

    wanted = {"write": [space], "read": [handbook], "ttl": 3600, "name": "Ana"}
    made = await send(admin, "POST", "tokens", wanted)
    ana = {"authorization": f"Bearer {made.pop('token')}"}
    assert made in (await send(admin, "GET", "tokens"))["tokens"]
    assert (made["write"], made["read"], made["admin"]) == ([space], [handbook], False)
    assert (await send(ana, "GET", "spaces"))["read_only"] == [handbook]

    said = ["I sent back the blue kettle on Monday", "Thank you, it has arrived"]
    chat = {"space": space, "session": "ticket-1", "speaker": "Ana"}
    history = [{"role": "user", "content": said[0]}, {"role": "assistant", "content": said[1]}]
    assert len((await send(ana, "POST", "record", chat | {"messages": history[:1]}))["turns"]) == 1
    assert len((await send(ana, "POST", "record", chat | {"messages": history}))["turns"]) == 1

    question = {"space": space, "also": [handbook], "query": "How long does a refund take?"}
    answer = await send(ana, "POST", "requests", question | {"wait_ms": 30_000})
    assert (answer["notes"][0]["text"], answer["notes"][0]["source"]) == (pages[0], source)
    assert source in answer["context"] and "kettle" in answer["context"]

    exported = map(json.loads, (await send(ana, "GET", f"export?space={space}")).splitlines())
    turns = [(turn.get("speaker"), turn["text"]) for turn in exported]
    assert turns == [("Ana", said[0]), (None, said[1])]

    await send(ana, "POST", "events", {"type": "forget", "space": handbook, "all": True}, 403)
    erased = await send(ana, "POST", "events", {"type": "forget", "space": space, "all": True})
    assert erased["turns"] == 2 and await send(ana, "GET", f"export?space={space}") == ""
    left = (await send(ana, "POST", "requests", question))["context"]
    assert "kettle" not in left and pages[0] in left

    await send(admin, "DELETE", f"tokens/{made['id']}")
    await send(ana, "POST", "requests", question, 401)
    await send(admin, "DELETE", f"tokens/{made['id']}", status=404)
    assert made not in (await send(admin, "GET", "tokens"))["tokens"]


async def made_by(door, admin, space):
    headers = {"authorization": f"Bearer {admin}"}
    return await door.client.post("/v1/tokens", headers=headers, json={"write": [space]})


async def test_revoking_an_admin_revokes_the_tokens_that_it_made(door, space):
    leaked, other = await door.token(admin=True), await door.token(admin=True)
    bad, good = [(await made_by(door, admin, space)).json() for admin in (leaked, other)]
    grant = await door.tokens.revoke(leaked)
    assert not await door.tokens.find(bad["token"])
    assert await door.tokens.find(good["token"])
    assert bad["made_by"] == grant.id


async def test_a_retired_admins_tokens_can_be_kept_and_revoked_later(door, space):
    door.client.headers = await door.headers(admin=True)
    made = (await made_by(door, await door.token(admin=True), space)).json()
    path = f"/v1/tokens/{made['made_by']}"
    assert (await door.client.delete(f"{path}?keep_made=true")).is_success
    assert await door.tokens.find(made["token"])
    assert "now revoked" in (await door.client.delete(path)).json()["message"]
    assert not await door.tokens.find(made["token"])


async def test_an_admin_that_is_revoked_during_its_call_gets_no_token(door, space, monkeypatch):
    admin, create = await door.token(admin=True), Tokens.create

    async def revoked_first(*arguments, **options):
        await door.tokens.revoke(admin)
        return await create(*arguments, **options)

    monkeypatch.setattr(Tokens, "create", revoked_first)
    assert (await made_by(door, admin, space)).status_code == 401
    assert all(grant.spaces != [space] for grant in await door.tokens.list())


async def test_a_bad_request_for_a_token_makes_none_and_a_pattern_revokes_none(door, space):
    door.client.headers = await door.headers(admin=True)
    before = await door.tokens.list()
    for body, cause in [
        ({}, "at least one space"),
        ({"write": space}, "write"),
        ({"write": None}, "write"),
        ({"read": [""]}, "read"),
        ({"write": [space], "admin": True}, "admin"),
        ({"write": [space], "ttl": 0}, "ttl"),
        ([], "JSON object"),
    ]:
        reply = await door.client.post("/v1/tokens", json=body)
        assert (reply.status_code, cause in reply.json()["message"]) == (400, True), reply.text
    for id in "*", "%3F" * 12, before[0].id[:-1]:
        assert (await door.client.delete(f"/v1/tokens/{id}")).status_code == 404
    assert await door.tokens.list() == before


async def test_expired_tokens_do_not_pile_up(settings):
    async with open_memory(settings) as memory, open_door(memory) as door:
        for _ in range(100):
            await door.token(ttl=-1)
        assert await memory.transport.redis.call("HLEN", memory.transport.keys.tokens) == 1


async def test_the_command_line_makes_readers_and_admins(door, space, environment):
    async def made(*words):
        done = await anyio.run_process([*MEMD, "token", "create", *words], env=environment)
        grant = await door.tokens.find(done.stdout.decode().strip())
        return grant.writable, grant.readable, grant.admin, grant.rate

    assert await made("--space", "a", "--read", "b", "--read", "c") == (["a"], [*"abc"], False, 500)
    assert await made("--read", "b", "--rate", "7") == ([], ["b"], False, 7)
    assert await made("--admin") == (None, None, True, 500)


async def test_a_batch_is_answered_in_order_even_where_ids_repeat(door, memory, space):
    door.client.headers = await door.headers(space)
    events = [
        {"id": "t1", "text": "one"},
        {"id": "t1", "text": "other"},
        {"id": "t1", "text": "one"},
        {"text": "two"},
        {"type": "end", "session": "default"},
    ]
    reply = await door.client.post("/v1/events", json=[each | {"space": space} for each in events])
    outcomes = [(each.get("code", each["type"]), each.get("duplicate")) for each in reply.json()]
    assert outcomes == [
        ("stored", False),
        ("conflict", None),
        ("stored", True),
        ("stored", False),
        ("done", None),
    ]
    assert await texts(memory, space) == ["one", "two"]
    assert (await door.client.post("/v1/events", json=[])).json() == []


async def test_a_batch_with_one_refused_event_sends_none(door, memory, space):
    door.client.headers = await door.headers(space, read=["handbook"])
    good = {"space": space, "text": "one"}
    for rest, status, cause in [
        ([good | {"space": "handbook"}], 403, "index 1: this token may only read"),
        ([good, good | {"text": ""}], 400, "index 2: `text`"),
        ([[good]], 400, "index 1: it must be one JSON object"),
        ([good] * MAX_BATCH, 413, "1,000"),
    ]:
        reply = await door.client.post("/v1/events", json=[good, *rest])
        assert (reply.status_code, cause in reply.json()["message"]) == (status, True), reply.text
    await memory.publish("last", space=space)
    assert await texts(memory, space) == ["last"]


async def test_with_no_worker_a_batch_and_a_record_are_queued(settings, space):
    async with open_memory(settings) as memory, open_door(memory) as door:
        token = await door.token(space)
        door.client.headers = {"authorization": f"Bearer {token}"}
        batch = await door.client.post("/v1/events", json=[{"space": space, "text": "a"}])
        chat = {"space": space, "messages": [["user", "b"]]}
        record = await door.client.post("/v1/record", json=chat)
        assert (batch.status_code, record.status_code) == (202, 202)
        assert batch.json()[0]["type"] == record.json()["type"] == "queued"
        async with memd.connect(door.url, token=token) as client:
            assert await client.bind(space).record([("user", "c")]) == 1
        assert await memory.transport.redis.call("XLEN", memory.transport.keys.events) == 3


async def test_an_export_is_what_the_command_prints(door, memory, space, environment):
    [note] = (await memory.publish("Tea\u2028\x9b\u202e, é", space=space, wait=True)).notes
    await memory.feedback(note, space=space, useful=True)
    await memory.publish("x" * 200_000, space=space, notes=False, wait=True)
    printed = await anyio.run_process([*MEMD, "export", "--space", space], env=environment)
    door.client.headers = await door.headers(space, write=False)
    reply = await door.client.get("/v1/export", params={"space": space})
    assert reply.content == printed.stdout and reply.content.count(b"\n") == 3


async def test_an_export_that_is_cut_short_fails_for_every_client(door, space, monkeypatch):
    async def revoked_half_way(*_):
        yield wire.Turn(space=space, text="x" * 100_000)
        await door.tokens.revoke(token)
        yield wire.Turn(space=space, text="secret")

    monkeypatch.setattr("memd.gateways.http.routes.reading.export", revoked_half_way)
    token = await door.token(space)
    with pytest.raises(httpx.RemoteProtocolError):
        await door.client.get(
            f"/v1/export?space={space}", headers={"authorization": f"Bearer {token}"}
        )
    token, sizes = await door.token(space), []
    async with memd.connect(door.url, token=token) as client:
        with pytest.raises(memd.Forbidden, match="revoked"):
            async for event in client.export(space=space):
                sizes.append(len(event.text))
    assert sizes == [100_000]


async def test_a_token_gets_its_burst_and_then_its_rate(door):
    now = 0.0
    limits = Limits(lambda: now)
    (_, grant), (_, other) = [await door.tokens.create(None, rate=4) for _ in range(2)]

    def admitted(grant):
        for count in range(1000):
            try:
                limits.admit(grant)
            except RateLimited as error:
                return count, error.retry_after
        return None

    assert admitted(grant) == admitted(other) == (4 * BURST_SECONDS, 1)
    now += 2
    assert admitted(grant) == (8, 1)
    limits.charge(grant, 400)
    assert admitted(grant) == (0, 101)
    now += 101
    assert admitted(grant) == (4, 1)
    now += 3600
    assert admitted(grant) == (4 * BURST_SECONDS, 1)


async def test_a_token_past_its_rate_is_told_when_to_retry(door, space):
    token = await door.token(space, rate=1)
    door.client.headers = {"authorization": f"Bearer {token}"}
    async with memd.connect(door.url, token=token) as client:
        await client.send([wire.End(space=space, session="s")] * 200)
        reply = await door.client.get("/v1/spaces")
        assert (reply.status_code, reply.json()["code"]) == (429, "unavailable")
        assert 100 < int(reply.headers["retry-after"]) <= 200
        with pytest.raises(memd.Unavailable, match="1 messages a second"):
            await client.spaces()
    assert (await door.client.get("/v1/spaces", headers=await door.headers(space))).is_success


async def test_the_client_waits_out_a_short_limit(door, memory, space):
    async with memd.connect(door.url, token=await door.token(space, rate=1), timeout=30) as client:
        await client.send([wire.End(space=space, session="s")] * BURST_SECONDS)
        await client.publish("once", space=space)
    assert await texts(memory, space) == ["once"]


def test_generators_find_no_required_default_and_no_closed_object():
    schemas = openapi()["components"]["schemas"]
    for name, schema in reachable(schemas, "EventOrBatch", "Request", "TokenRequest").items():
        assert not any("default" in field for field in schema.get("properties", {}).values()), name
    assert schemas["Note"]["properties"]["meta"]["additionalProperties"] is True
    assert "Default: 10." in schemas["Recall"]["properties"]["k"]["description"]


async def test_an_export_can_wait_for_what_was_only_queued(door, space):
    door.client.headers = await door.headers(space)
    events = [{"space": space, "text": f"Line {n}", "notes": False} for n in range(300)]
    queued = await door.client.post("/v1/events?wait=false", json=events)
    after = queued.headers["memd-entry"]
    assert after == queued.json()[-1]["entry"]
    reply = await door.client.get("/v1/export", params={"space": space, "after": after})
    assert len(reply.text.splitlines()) == 300


async def test_a_record_past_a_limit_is_refused_before_it_grows(door, memory, space):
    door.client.headers = await door.headers(space)
    deep = '{"type": "text", "text": ' * 600 + '"a"' + "}" * 600
    many = [["user", "a"]] * 10_000
    for body, cause in [
        ({"messages": many, "meta": {"a": "x" * 2**20}}, "`meta` must be"),
        ({"messages": many, "meta": {"a": "x" * 2000}}, "`meta` on each"),
        ({"messages": [*many, *many]}, "10000 items"),
        ({"messages": [["user", "DEEP"]]}, "nested too deeply"),
    ]:
        content = json.dumps(body | {"space": space}).replace('"DEEP"', deep)
        reply = await door.client.post("/v1/record", content=content)
        assert (reply.status_code, cause in reply.json()["message"]) == (413, True), reply.text
    assert await texts(memory, space) == []


@pytest.mark.parametrize("path", ["/v1/record", "/v1/events", "/v1/events?wait=false"])
async def test_a_record_counts_for_the_turns_that_it_stores(door, space, path):
    name = "content" if path == "/v1/record" else "text"
    body = {"space": space, "messages": [{"role": "user", name: f"No. {n}"} for n in range(100)]}
    body |= {} if path == "/v1/record" else {"type": "record"}

    async def status_after_sending():
        headers = {"authorization": f"Bearer {await door.token(space, rate=1)}"}
        assert (await door.client.post(path, json=body, headers=headers)).is_success
        return (await door.client.get("/v1/spaces", headers=headers)).status_code

    assert await status_after_sending() == 429
    # The same history stores nothing, but only a reply can tell.
    assert await status_after_sending() == (429 if "wait" in path else 200)
