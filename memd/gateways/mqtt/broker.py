"""The connection to the broker: its URL, a persistent session, and acknowledgements on demand."""

import asyncio
import math
import ssl
from dataclasses import dataclass, field
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import aiomqtt
import structlog
from paho.mqtt.client import ConnectFlags, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from memd.errors import Invalid
from memd.wire.http import MAX_BODY_BYTES

# The broker sends no more than this before it hears back, so no more are ever sent twice.
MOST_UNACKNOWLEDGED = 1024

_NEVER_EXPIRES = 0xFFFFFFFF
# The broker drops a larger one in silence, so every valid message must fit. JSON's escapes make
# text outside ASCII up to three times as long.
_LARGEST_PACKET = 3 * MAX_BODY_BYTES
_MOST_BUFFERED_BYTES = 64 * 1024 * 1024
_MESSAGE_OVERHEAD = 1024

log = structlog.get_logger()


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    username: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse_url(url: str) -> Address:
    try:
        parts = urlsplit(url)
        files = dict(parse_qsl(parts.query, strict_parsing=True))
        port = parts.port or {"mqtt": 1883, "mqtts": 8883}[parts.scheme]
        known = {"mqtt": set(), "mqtts": {"ca", "cert", "key"}}[parts.scheme]
        if not parts.hostname or parts.path.strip("/") or parts.fragment or files.keys() - known:
            raise ValueError
    except (ValueError, KeyError):
        # The parser's own message may quote part of a password.
        raise Invalid(
            "bad MEMD_MQTT_URL: expected mqtt://[user:password@]host[:port], or mqtts://… with "
            "optional ?ca=FILE&cert=FILE&key=FILE, and the password percent-encoded"
        ) from None
    login = (text and unquote(text) for text in (parts.username, parts.password))
    username, password = login
    tls = _tls(files) if parts.scheme == "mqtts" else None
    return Address(parts.hostname, port, username, password, tls)


def _tls(files: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=files.get("ca"))
        if files.keys() - {"ca"}:
            context.load_cert_chain(files.get("cert", ""), files.get("key"))
    except OSError as error:
        raise Invalid(f"bad MEMD_MQTT_URL: cannot use its `ca`, `cert` or `key`: {error}") from None
    return context


class Broker(aiomqtt.Client):
    """One connection. aiomqtt acknowledges on receipt and hides the DUP flag; this does neither."""

    def __init__(self, address: Address, client_id: str) -> None:
        session = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        session.SessionExpiryInterval = _NEVER_EXPIRES
        session.ReceiveMaximum = MOST_UNACKNOWLEDGED
        session.MaximumPacketSize = _LARGEST_PACKET
        super().__init__(
            address.host,
            address.port,
            username=address.username,
            password=address.password,
            tls_context=address.tls,
            identifier=client_id,
            protocol=aiomqtt.ProtocolVersion.V5,
            clean_start=False,
            properties=session,
            keepalive=15,
        )
        self._client.manual_ack_set(True)
        self.pending_calls_threshold = MOST_UNACKNOWLEDGED
        self.largest_packet = math.inf
        """The broker hangs up on a larger one."""
        self._buffered_bytes = 0
        self._has_dropped = False

    async def listen(self, topic: str, *, with_retained: bool) -> None:
        handling = SubscribeOptions.RETAIN_SEND_IF_NEW_SUB
        if not with_retained:
            handling = SubscribeOptions.RETAIN_DO_NOT_SEND
        # At QoS 2, paho would confirm receipt before Redis has the message.
        options = SubscribeOptions(qos=1, retainHandling=handling)
        [granted] = cast(list[ReasonCode], await self.subscribe(topic, options=options))
        if granted.is_failure:
            raise aiomqtt.MqttError(f"it refused the subscription to {topic} ({granted})")

    async def receive(self) -> MQTTMessage:
        message = cast(MQTTMessage, await anext(self.messages))
        self._buffered_bytes -= len(message.payload) + _MESSAGE_OVERHEAD
        return message

    def acknowledge(self, message: MQTTMessage) -> None:
        self._client.ack(message.mid, message.qos)

    def _on_message(self, client: Any, userdata: Any, message: MQTTMessage) -> None:
        # Nothing slows a sender at QoS 0, which promises no delivery.
        if message.qos or self._buffered_bytes < _MOST_BUFFERED_BYTES:
            self._buffered_bytes += len(message.payload) + _MESSAGE_OVERHEAD
            self._queue.put_nowait(cast(aiomqtt.Message, message))
        elif not self._has_dropped:
            self._has_dropped = True
            log.warning("MQTT messages at QoS 0 come faster than Redis takes them; dropping some")

    def _on_connect(
        self,
        client: Any,
        userdata: Any,
        flags: ConnectFlags,
        reason_code: ReasonCode,
        properties: Properties | None = None,
    ) -> None:
        self.largest_packet = getattr(properties, "MaximumPacketSize", math.inf)
        # The broker hangs up when more publishes await its answer than this. paho ignores it.
        most_in_flight = getattr(properties, "ReceiveMaximum", MOST_UNACKNOWLEDGED)
        self._outgoing_calls_sem = asyncio.Semaphore(most_in_flight)
        super()._on_connect(client, userdata, flags, reason_code, properties)
