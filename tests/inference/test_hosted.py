import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import numpy as np
import pytest

from memd.config import Settings
from memd.errors import Failed, Invalid, Unavailable
from memd.inference.load import load_embedder

KEY = "sk-very-secret"


class Provider(BaseHTTPRequestHandler):
    """An OpenAI-compatible server whose vector for a text counts its a's, b's and c's."""

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.keys.append(self.headers["Authorization"])
        if texts == ["hold"]:
            self.server.held.set()
            self.server.released.wait(30)
        data = [{"embedding": [text.count(letter) for letter in "abc"]} for text in texts]
        answer = {"data": data} if self.server.status == 200 else {"error": [KEY, texts]}
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(self.server.body or json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.status, server.body, server.keys = 200, None, []
        server.held, server.released = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


async def load(server, key=KEY, embedder="openai:letters"):
    url = f"http://127.0.0.1:{server.server_port}/v1"
    return await load_embedder(Settings(embedder=embedder, embedder_url=url, embedder_key=key))


async def test_vectors_are_the_providers_at_unit_length(server):
    model = await load(server)
    embedded = await model.embed(["aaa", "bbbcccc", "a" * 2000 + "b" * 2000])
    assert np.allclose(embedded.vectors, [[1, 0, 0], [0, 0.6, 0.8], [0.5**0.5, 0.5**0.5, 0]])
    assert (await model.embed([])).vectors.shape == (0, 3)
    assert set(server.keys) == {f"Bearer {KEY}"}


async def test_openai_key_is_not_sent_to_another_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    await load(server, key=None)
    assert server.keys == ["Bearer none"]


@pytest.mark.parametrize(
    ("status", "kind"), [(503, Unavailable), (429, Unavailable), (401, Unavailable), (400, Failed)]
)
async def test_failure_is_reported_at_once_without_key_or_text(server, status, kind):
    model = await load(server)
    server.status, server.keys, text = status, [], "private words"
    with pytest.raises(kind, match=f"HTTP {status}") as caught:
        await model.embed([text])
    report = "".join(traceback.format_exception(caught.value))
    assert KEY not in report
    assert text not in report
    assert len(server.keys) == 1
    server.status = 200
    assert (await model.embed_query("c")).vectors.tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    "body", [b'{"data": [', b'{"data": []}', b'{"data": [{"embedding": [1, null, 0]}]}']
)
async def test_malformed_answer_is_an_outage(server, body):
    model = await load(server)
    server.body = body
    with pytest.raises(Unavailable):
        await model.embed(["a"])


@pytest.mark.parametrize(("status", "kind"), [(401, Invalid), (404, Invalid), (503, Unavailable)])
async def test_start_tells_a_bad_setting_from_an_outage(server, status, kind):
    server.status = status
    with pytest.raises(kind, match=f"HTTP {status}"):
        await load(server)


async def test_unknown_provider_is_refused(server):
    with pytest.raises(Invalid, match="one of openai"):
        await load(server, embedder="opnai:letters")


async def test_query_is_answered_while_batches_hang(server):
    model = await load(server)
    async with anyio.create_task_group() as tasks:
        for _ in range(8):
            tasks.start_soon(model.embed, ["hold"])
        assert await anyio.to_thread.run_sync(server.held.wait, 30)
        assert (await model.embed_query("b")).vectors.tolist() == [[0, 1, 0]]
        server.released.set()
