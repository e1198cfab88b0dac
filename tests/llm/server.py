"""An OpenAI-compatible endpoint on loopback that answers as a test tells it to."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    at: float
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][1]["content"]

    @property
    def data(self):
        return json.loads(self.prompt)

    @property
    def kind(self):
        kinds = "new", "changes", "sessions", "topics"
        return next((kind for kind in kinds if kind in self.data), "probe")


class Raw(NamedTuple):
    """A whole HTTP response, for when a script should not give a proper one."""

    status: int = 200
    body: bytes = b""
    headers: tuple = ()
    missing_bytes: int = 0


def completion(content):
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    answer = {"choices": [{"message": {"role": "assistant", "content": content}}], "usage": usage}
    return Raw(body=json.dumps(answer).encode())


def entry(n, line="", kind="event", retires=()):
    return locals()


def plain(call):
    """One line for each note, and a stock summary or label for each group."""
    data = call.data
    if call.kind == "probe":
        return {}
    if call.kind == "new":
        return {"notes": [entry(n["n"], f"It was said: {n['text']}") for n in data["new"]]}
    if call.kind == "changes":
        return {"outdated": []}
    groups = data[call.kind]
    return {call.kind: [{"n": g["n"], "label": "things", "summary": "Talk."} for g in groups]}


class Scripted:
    def __init__(self):
        self.script = plain
        self.calls = []
        self.gate = threading.Event()
        """Calls are answered only while this is set."""
        self.gate.set()
        self.url = None

    def about_notes(self, script):
        """Script the calls about notes, and leave the others plain."""
        self.script = lambda call: script(call) if call.kind == "new" else plain(call)


@contextmanager
def scripted_llm(port=0):
    llm = Scripted()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            llm.calls.append(call := Call(time.monotonic(), self.path, dict(self.headers), body))
            llm.gate.wait()
            answer = llm.script(call)
            raw = answer if isinstance(answer, Raw) else completion(json.dumps(answer))
            with suppress(ConnectionError):
                self.send_response(raw.status)
                for name, value in raw.headers:
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(raw.body) + raw.missing_bytes))
                self.end_headers()
                self.wfile.write(raw.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        llm.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield llm
        finally:
            llm.gate.set()
            server.shutdown()
