"""Sending messages through the HTTP gateway, with a token."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any, TypeVar

import anyio
import httpx2
import msgspec

from memd import wire
from memd.client.transport.base import Ask, OnQueued, Transport
from memd.client.transport.http_watch import HttpWatch
from memd.errors import Invalid, MemdError, TooLarge, Unavailable
from memd.wire.http import ENTRY_HEADER, MAX_BATCH, MAX_BODY_BYTES, MAX_WAIT_MS, Queued, Spaces

T = TypeVar("T")

# The gateway closes a connection that is idle for 5 s, and a request sent just then is lost.
# Each watch holds a connection, so any limit on their number could starve the other calls.
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=3)
# The gateway knows why a reply is late, so it gets the time to say so.
_GRACE_SECONDS = 5
# An idle watch is pinged every 15 s.
_LONGEST_SILENCE_SECONDS = 60
_JSON = {"content-type": "application/json"}
_NOT_FROM_MEMD: dict[int, type[MemdError]] = {413: TooLarge, 429: Unavailable}

_reply: msgspec.json.Decoder[wire.Reply] = msgspec.json.Decoder(wire.Reply)
_replies = msgspec.json.Decoder(list[wire.Reply | Queued])
_queued = msgspec.json.Decoder(list[Queued])
_spaces = msgspec.json.Decoder(Spaces)
_error = msgspec.json.Decoder(wire.Error)
_exported: msgspec.json.Decoder[wire.Event | wire.Error] = msgspec.json.Decoder(
    wire.Event | wire.Error
)


@asynccontextmanager
async def open_http(url: str, token: str | None, timeout: float) -> AsyncIterator["HttpTransport"]:
    """A wrong address or token is reported here, and not by the first call."""
    transport = HttpTransport(url, token, timeout)
    async with transport.reconnected():
        await transport.page_of_spaces("0")
        yield transport


class HttpTransport(Transport):
    session: httpx2.AsyncClient

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token.strip()):
            raise Invalid("an HTTP client needs `token`, as `memd token create` prints it")
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise Invalid(f"bad URL: {error}") from None
        if not self._url.host or self._url.userinfo or self._url.query:
            raise Invalid("the URL must be like https://host:port/path, with no password or query")
        self._token = token.strip()
        self._timeout = timeout

    @asynccontextmanager
    async def reconnected(self) -> AsyncIterator[None]:
        headers = {"authorization": f"Bearer {self._token}"}
        session = httpx2.AsyncClient(base_url=self._url, headers=headers, limits=_POOL)
        async with session as self.session:
            yield

    async def add(self, messages: Sequence[wire.Message]) -> list[str]:
        entries: list[str] = []
        for body in _batches(messages):
            response = await self._fetch("v1/events", {"wait": False}, body, self._timeout)
            entries += (each.entry for each in self._decoded(_queued, response))
        return entries

    async def exchange(
        self, message: wire.Event | wire.Request, timeout: float | None, on_queued: OnQueued
    ) -> wire.Reply:
        path = "v1/requests" if isinstance(message, wire.Read) else "v1/events"
        response = await self._fetch(path, {}, _encoded(message), timeout)
        reply = self._decoded(_reply, response)
        on_queued(response.headers[ENTRY_HEADER])
        return reply

    async def deliver(
        self, events: Sequence[wire.Event], timeout: float, on_queued: OnQueued
    ) -> list[wire.Reply | Queued]:
        replies: list[wire.Reply | Queued] = []
        options = {"wait_ms": min(round(timeout * 1000), MAX_WAIT_MS)}
        for body in _batches(events):
            response = await self._fetch("v1/events", options, body, timeout)
            replies += self._decoded(_replies, response)
            on_queued(response.headers[ENTRY_HEADER])
        return replies

    def watch(self, request: wire.Recall, cursor: str | None, ask: Ask) -> HttpWatch:
        return HttpWatch(self, request, cursor)

    async def page_of_spaces(self, cursor: str) -> tuple[list[str], str | None]:
        response = await self._fetch("v1/spaces", {"cursor": cursor}, None, self._timeout)
        page = self._decoded(_spaces, response)
        return page.spaces, page.next

    async def export(self, space: str) -> AsyncGenerator[wire.Event, None]:
        with self.reaching():
            async with aclosing(await self.stream("v1/export", {"space": space})) as response:
                unfinished = bytearray()
                # Lines are split as bytes: as text, they would also end at other line separators.
                async for chunk in response.aiter_bytes():
                    unfinished += chunk
                    end = unfinished.rfind(b"\n", -len(chunk)) + 1
                    for event in _exported.decode_lines(unfinished[:end]):
                        yield wire.unless_error(event)
                    del unfinished[:end]

    async def stream(self, path: str, options: Mapping[str, Any]) -> httpx2.Response:
        """A response to read as it arrives, within `reaching`, and to close."""
        return await self._open(path, options, None, _LONGEST_SILENCE_SECONDS)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Report a broken connection as `Unavailable`."""
        # An async one would be a generator, which a loop that ends closes while its user does too.
        try:
            yield
        except httpx2.RequestError as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(f"no answer from memd at {self._url}: {cause}") from None

    async def _fetch(
        self, path: str, options: Mapping[str, Any], body: bytes | None, timeout: float | None
    ) -> httpx2.Response:
        silence = None if timeout is None else timeout + _GRACE_SECONDS
        with self.reaching():
            async with aclosing(await self._open(path, options, body, silence)) as response:
                await response.aread()
                return response

    async def _open(
        self, path: str, options: Mapping[str, Any], body: bytes | None, silence: float | None
    ) -> httpx2.Response:
        """Raises a refusal. An error about a message that Redis has is that message's reply."""
        try:
            request = self.session.build_request(
                "GET" if body is None else "POST",
                path,
                params=options,
                content=body,
                headers=None if body is None else _JSON,
                timeout=httpx2.Timeout(self._timeout, read=silence),
            )
        except httpx2.InvalidURL:
            raise TooLarge("a watch's query and filter must fit in a URL of 64 KiB") from None
        response = await self._send_within_rate(request)
        if response.is_success or ENTRY_HEADER in response.headers:
            return response
        async with aclosing(response):
            await response.aread()
        raise self._decoded(_error, response).exception()

    async def _send_within_rate(self, request: httpx2.Request) -> httpx2.Response:
        """A request past the rate limit did nothing, so it is the one that is safe to repeat."""
        deadline = anyio.current_time() + self._timeout
        while True:
            response = await self.session.send(request, stream=True)
            seconds = response.headers.get("retry-after", "")
            is_limited = response.status_code == 429 and seconds.isdecimal()
            if not is_limited or anyio.current_time() + int(seconds) > deadline:
                return response
            await response.aclose()
            await anyio.sleep(int(seconds))

    def _decoded(self, decoder: msgspec.json.Decoder[T], response: httpx2.Response) -> T:
        try:
            return decoder.decode(response.content)
        except msgspec.DecodeError:
            status = response.status_code
            kind = _NOT_FROM_MEMD.get(status, Unavailable if status >= 500 else Invalid)
            raise kind(
                f"{self._url} answered {status} {response.reason_phrase}, but not as memd does; "
                "check the URL, any proxy, and that the daemon is no older than this client"
            ) from None


def _encoded(message: wire.Message) -> bytes:
    body = msgspec.json.encode(message)
    if len(body) + len("[]") > MAX_BODY_BYTES:
        raise TooLarge(f"a message must be at most {MAX_BODY_BYTES:,} bytes of JSON")
    return body


def _batches(messages: Sequence[wire.Message]) -> Iterator[bytes]:
    """JSON arrays, each as long as the gateway takes."""
    batch: list[bytes] = []
    size = 1
    for body in [_encoded(message) for message in messages]:
        if len(batch) == MAX_BATCH or size + len(body) + 1 > MAX_BODY_BYTES:
            yield b"[%b]" % b",".join(batch)
            batch, size = [], 1
        batch.append(body)
        size += len(body) + 1
    if batch:
        yield b"[%b]" % b",".join(batch)
