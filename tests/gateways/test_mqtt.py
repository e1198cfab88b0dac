"""The MQTT door, against a real Mosquitto."""

import json
import secrets
import subprocess
from contextlib import asynccontextmanager, suppress
from urllib.parse import unquote

import aiomqtt
import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from structlog.testing import capture_logs

from harness.faults.restarts import mqtt_faults
from harness.services import eventually, mosquitto, password_file
from memd import wire
from memd.client.opening import open_memory
from memd.connection import connect_redis
from memd.daemon.embedded import running
from memd.errors import Invalid, MemdError
from memd.gateways.mqtt.broker import Broker, parse_url
from memd.gateways.mqtt.gateway import Gateway
from memd.gateways.mqtt.messages import level, translate
from memd.keys import Keys
from memd.streams.loop import Loops


@pytest.fixture
def broker(tmp_path):
    with mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture(autouse=True)
async def no_earlier_gateway(daemon, memory):
    """Each test has a new broker, to which the shared Redis should be new too."""
    keys = Keys(daemon.prefix)
    await memory.transport.redis.call("DEL", keys.mqtt_state, keys.mqtt_receipts, keys.mqtt_routes)


@asynccontextmanager
async def gateway(settings, url, *, connects=True):
    loops, name = Loops(), secrets.token_hex(4)
    door = Gateway(replace(settings, mqtt_url=url), loops)
    async with connect_redis(settings) as redis, anyio.create_task_group() as tasks:
        tasks.start_soon(door.run, redis, name)
        if connects:
            state = Keys(settings.prefix).mqtt_state
            await eventually(lambda: redis.call("HEXISTS", state, "since"))
        yield
        loops.stop()


class Device:
    def __init__(self, client, root):
        self.client, self.root = client, root

    async def send(self, kind, payload=None, *, retain=False, **fields):
        payload = json.dumps(fields) if payload is None else payload
        await self.client.publish(f"{self.root}/{kind}", payload, qos=1, retain=retain)

    async def receive(self):
        with anyio.fail_after(30):
            self.last = await anext(self.client.messages)
        return json.loads(self.last.payload)

    async def ask(self, kind, **fields):
        await self.send(kind, **{"reply_to": "me", **fields})
        return await self.receive()

    async def turns(self):
        page = await self.ask("requests", type="list", of="turns", k=200, wait_ms=30_000)
        return [turn["text"] for turn in reversed(page["items"])]


@asynccontextmanager
async def device(settings, broker, written_space, hears="replies/#"):
    root = f"{settings.prefix}/{written_space}"
    async with aiomqtt.Client("127.0.0.1", broker.port) as client:
        await client.subscribe(f"{root}/{hears}", qos=1)
        yield Device(client, root)


async def dead_codes(memory, space):
    notices = await memory.transport.redis.call("XRANGE", memory.transport.keys.dead, "-", "+")
    fields = [dict(zip(raw[::2], raw[1::2], strict=True)) for _, raw in notices]
    return [each[b"code"].decode() for each in fields if each.get(b"space") == space.encode()]


async def test_a_device_recalls_the_plain_text_that_it_just_published(daemon, broker, space):
    async with gateway(daemon, broker.url), device(daemon, broker, space) as phone:
        await phone.send("events", "I moved to Lisbon in May")
        reply = await phone.ask("requests", query="Where do I live?", id="q1", wait_ms=30_000)
    assert phone.last.topic.value == f"{daemon.prefix}/{space}/replies/me"
    assert (reply["id"], reply["notes"][0]["text"]) == ("q1", "I moved to Lisbon in May")


async def test_reserved_characters_are_percent_encoded(daemon, broker, memory, space):
    written = f"{space}%2F%2B%23%25 é"
    async with gateway(daemon, broker.url), device(daemon, broker, written) as phone:
        reply = await phone.ask("events", text="The gate code changed", reply_to="a/#\0")
    assert reply["type"] == "stored"
    assert phone.last.topic.value.endswith("/replies/a%2F%23%00")
    assert len((await memory.list(space=f"{space}/+#% é")).items) == 1


async def test_a_second_spelling_does_not_reach_a_space(daemon, broker, memory, space):
    async with gateway(daemon, broker.url), device(daemon, broker, f"%73{space[1:]}") as phone:
        assert (await phone.ask("events", text="Let me in"))["code"] == "invalid"
    assert not (await memory.list(space=space, of="turns")).items


async def test_the_topic_alone_decides_the_space(daemon, broker, memory, space):
    other = f"{space}-other"
    async with gateway(daemon, broker.url), device(daemon, broker, space) as phone:
        refused = [
            await phone.ask("events", text="Planted", space=other),
            await phone.ask("requests", query="secrets", space=other),
            await phone.ask("requests", query="secrets", also=[other]),
            await phone.ask("events", type="reindex"),
        ]
        assert (await phone.ask("events", text="Mine", space=space))["type"] == "stored"
        assert await phone.turns() == ["Mine"]
    assert [reply["code"] for reply in refused] == ["forbidden"] * 4
    assert not (await memory.list(space=other, of="turns")).items


async def test_bad_events_are_dead_letters_of_their_space(daemon, broker, memory, space):
    async with gateway(daemon, broker.url), device(daemon, broker, space) as phone:
        for payload in b"\xff\xfe", '{"text": "cut o', '{"text": 5}', "x" * (2**20 + 1):
            await phone.send("events", payload)
        reply = await phone.ask("events", txet="Hello", id="t1")
        assert (reply["id"], reply["message"]) == ("t1", "unknown field `txet`")
        assert await dead_codes(memory, space) == [*["invalid"] * 3, "too_large", "invalid"]
        await phone.ask("events", type="forget", all=True)
    assert await dead_codes(memory, space) == []


async def test_a_redelivered_event_is_stored_once(daemon, broker, space, monkeypatch):
    said = ["The door is open", "The door is closed", "The door is open"]
    async with device(daemon, broker, space) as door:
        with monkeypatch.context() as unheard:
            unheard.setattr(Broker, "acknowledge", lambda *_: None)
            async with gateway(daemon, broker.url):
                for text in said:
                    await door.send("events", text)
                await door.send("events", text="A secret", session="private")
                await door.ask("events", type="forget", session="private")
        async with gateway(daemon, broker.url):
            assert await door.turns() == said


async def test_a_retained_event_does_not_come_back_after_a_forget(daemon, broker, space):
    async with device(daemon, broker, space) as door:
        await door.send("events", "The key is under the mat", retain=True)
        async with gateway(daemon, broker.url):
            assert await door.turns() == ["The key is under the mat"]
            await door.ask("events", type="forget", all=True)
        # The broker loses the session, and keeps the retained message.
        async with aiomqtt.Client("127.0.0.1", broker.port, identifier=f"{daemon.prefix}-gateway"):
            pass
        with capture_logs() as logs:
            async with gateway(daemon, broker.url):
                await logged(logs, "serving MQTT")
                await door.send("events", b"", retain=True)
                assert await door.turns() == []


async def logged(logs, event, times=1):
    async def found():
        return [line for line in logs if line["event"] == event][times - 1 :]

    return (await eventually(found))[0]


async def test_replicas_store_and_relay_each_message_once(daemon, broker, memory, space):
    async with (
        device(daemon, broker, space) as phone,
        device(daemon, broker, space, hears="changes") as watcher,
        gateway(daemon, broker.url, connects=False),
        gateway(daemon, broker.url),
    ):
        async with gateway(daemon, broker.url):
            await phone.send("events", text="I keep bees", id="t1")
            assert await phone.turns() == ["I keep bees"]
        await memory.publish("The train leaves at nine", space=space, id="t2", agent="travel")
        # Forgetting all erases the changes that a gateway has yet to relay.
        changes = [await watcher.receive()]
        await memory.forget(space=space, all=True)
        while changes[-1]["kind"] != "forgotten":
            changes.append(await watcher.receive())
    assert (changes[0]["kind"], changes[0]["turn"]) == ("created", "t1")
    assert [change["seq"] for change in changes] == sorted({change["seq"] for change in changes})


async def test_the_next_gateway_sends_the_replies_and_changes_owed(settings, models, broker):
    async with (
        open_memory(settings) as memory,
        device(settings, broker, "ana") as phone,
        device(settings, broker, "ana", hears="changes") as watcher,
    ):
        async with gateway(settings, broker.url):
            await phone.send("events", text="I keep bees", id="t1", reply_to="me")
            events = memory.transport.keys.events
            await eventually(lambda: memory.transport.redis.call("XLEN", events))
        async with running(settings, models):
            await memory.publish("My sister flies gliders", space="ana", id="t2", wait=True)
        async with gateway(settings, broker.url):
            assert (await phone.receive())["id"] == "t1"
            assert [(await watcher.receive())["turn"] for _ in range(2)] == ["t1", "t2"]


@pytest.mark.parametrize("is_busy_again", [False, True])
async def test_changes_are_sent_after_an_outage_longer_than_the_shared_feed(
    settings, models, broker, is_busy_again
):
    async with (
        running(settings, models),
        open_memory(settings) as memory,
        device(settings, broker, "ana", hears="changes") as watcher,
    ):
        link = memory.transport
        async with gateway(settings, broker.url):
            pass
        await memory.publish("My sister flies gliders", space="ana", id="t1", wait=True)
        await eventually(lambda: link.redis.call("DEL", link.keys.changed))
        if is_busy_again:
            await memory.publish("I keep bees", space="ben", wait=True)
        async with gateway(settings, broker.url):
            assert (await watcher.receive())["turn"] == "t1"


async def test_a_space_that_was_emptied_during_a_long_outage_is_announced(settings, models, broker):
    async with (
        running(settings, models),
        open_memory(settings) as memory,
        device(settings, broker, "team%2Fé", hears="changes") as watcher,
    ):
        link = memory.transport

        async def is_unlisted():
            return not await memory.spaces()

        async with gateway(settings, broker.url):
            await memory.publish("My sister flies gliders", space="team/é", wait=True)
            await watcher.receive()
        await memory.forget(space="team/é", all=True)
        await eventually(is_unlisted)
        await link.redis.call("DEL", link.keys.changed)
        async with gateway(settings, broker.url):
            assert (await watcher.receive())["kind"] == "forgotten"


async def test_a_packet_as_large_as_any_valid_record_is_answered(daemon, broker, space):
    # JSON escapes make it three times as long. One message is too large, so none is embedded.
    messages = [{"text": "é" * (wire.messages.MAX_MESSAGES_BYTES // 2 - 100)}]
    async with gateway(daemon, broker.url), device(daemon, broker, space) as phone:
        reply = await phone.ask("events", type="record", session="s", id="r1", messages=messages)
    assert reply["id"] == "r1"


async def test_the_gateway_reconnects_to_a_restarted_broker(daemon, broker, space):
    with capture_logs() as logs:
        async with gateway(daemon, broker.url):
            broker.stop()
            broker.start()
            await logged(logs, "serving MQTT", times=2)
            async with device(daemon, broker, space) as phone:
                assert (await phone.ask("events", text="Back again"))["type"] == "stored"


async def test_a_reply_too_large_for_the_broker_is_an_error(daemon, memory, space, tmp_path):
    await memory.publish("word " * 1000, space=space, notes=False, wait=True)
    with mosquitto(tmp_path, "allow_anonymous true", "max_packet_size 2000") as broker:
        async with gateway(daemon, broker.url), device(daemon, broker, space) as phone:
            reply = await phone.ask("requests", type="list", of="turns", id="q1")
    assert (reply["id"], reply["code"]) == ("q1", "too_large")


async def test_tls_and_passwords_are_checked(daemon, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext"
    files = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    await anyio.run_process([*request.split(), *files], stderr=subprocess.DEVNULL)
    config = [f"keyfile {key}", f"certfile {certificate}", f"cafile {certificate}"]
    config += ["require_certificate true", f"password_file {password_file(tmp_path, memd='p@ss')}"]
    with mosquitto(tmp_path, *config) as broker:
        host, own = f"127.0.0.1:{broker.port}", f"cert={certificate}&key={key}"
        for url, cause in [
            (f"mqtts://memd:p%40ss@{host}?{own}", "certificate verify failed"),
            (f"mqtts://memd:hunter2@{host}?{own}&ca={certificate}", "Not authorized"),
        ]:
            with capture_logs() as logs:
                async with gateway(daemon, url, connects=False):
                    assert cause in (await logged(logs, "work is deferred"))["reason"]
            assert "hunter2" not in str(logs)
        with capture_logs() as logs:
            async with gateway(daemon, f"mqtts://memd:p%40ss@{host}?{own}&ca={certificate}"):
                assert (await logged(logs, "serving MQTT"))["broker"] == host


@pytest.mark.parametrize(
    "url",
    ["broker", "http://u:hunter2@h", "mqtt://u:hunter2#@h", "mqtt://h?ca=x", "mqtts://h?ca=/none"],
)
def test_a_bad_url_is_named_without_its_password(url):
    with pytest.raises(Invalid, match="MEMD_MQTT_URL") as raised:
        parse_url(url)
    assert "hunter2" not in str(raised.value)


@given(st.text(min_size=1))
def test_every_name_is_one_topic_level(name):
    assert unquote(level(name)) == name
    assert not set(level(name)) & set("/+#\0")


VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), st.lists, max_leaves=3)
NAMES = st.sampled_from(["space", "also", "reply_to", "text", "query", "type", "id", "!invalid"])
OBJECTS = st.dictionaries(NAMES, VALUES).map(lambda fields: json.dumps(fields).encode())


@given(st.binary(min_size=1) | OBJECTS, st.sampled_from(["events", "requests"]))
def test_no_payload_names_another_space_or_reply_stream(payload, kind):
    entry = translate(f"memd/ana/{kind}", payload, "mailbox").entry
    raw = [part.encode() if isinstance(part, str) else part for part in entry]
    assert wire.salvage(raw, "space") == "ana"
    assert wire.salvage(raw, "reply_to") in (None, "mailbox")
    with suppress(MemdError):
        assert "also" not in wire.from_entry(raw)


async def test_messages_survive_a_killed_gateway_and_a_redis_outage(tmp_path):
    result = await mqtt_faults(tmp_path, messages=300, kills=1)
    assert (result.lost, result.doubled, result.in_order) == (0, 0, True)


async def test_a_device_corrects_and_erases_notes(daemon, broker, space):
    async with gateway(daemon, broker.url), device(daemon, broker, space) as phone:
        [old] = (await phone.ask("events", text="The filter is new"))["notes"]
        new = await phone.ask("events", text="It is clogged", replaces=[old, "typo"])
        await phone.ask("events", type="mark", note=old, pin=True)
        note = (await phone.ask("requests", type="note", note=old))["note"]
        erased = await phone.ask("events", type="forget", notes=[old, *new["notes"]])
    assert (note["outdated"], note["pinned"], new["missing"]) == (True, True, ["typo"])
    assert erased["turns"] == 2


async def test_no_more_publishes_are_in_flight_than_the_broker_takes(tmp_path):
    with mosquitto(tmp_path, "allow_anonymous true", "max_inflight_messages 10") as server:
        async with Broker(parse_url(server.url), "gateway") as broker:
            paho, in_flight = broker._client, []
            send = paho.publish

            def counted(*message):
                sent = send(*message)
                in_flight.append(paho._inflight_messages)
                return sent

            paho.publish = counted
            async with anyio.create_task_group() as tasks:
                for number in range(100):
                    tasks.start_soon(broker.publish, "changes", number, 1)
    assert (len(in_flight), max(in_flight)) == (100, 10)
