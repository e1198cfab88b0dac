"""Chats between people, as Telegram, DiscordChatExporter and Messenger export them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any, NamedTuple

from msgspec import Struct, ValidationError, convert, field

from memd.errors import Invalid
from memd.importers.found import NO_TEXT, Bad, Fields, Found, Namer, Skipped
from memd.importers.readers.times import read_time
from memd.store.imported import wording_id

_NOTICE = Skipped("a notice, such as a call, a pin or an unsent message")
# The exporter makes up the `content` of these.
_DISCORD_NOTICES = (
    *("RecipientAdd", "RecipientRemove", "Call", "ChannelNameChange", "ChannelIconChange"),
    *("ChannelPinnedMessage", "GuildMemberJoin", "ThreadCreated", "PollResult"),
)


class Said(NamedTuple):
    id: object
    """What sets it apart in its chat. Names do not count: people change them between exports."""
    speaker: str | None
    text: str
    at: object
    role: str = "user"
    edited: object = None


class _Entity(Struct):
    text: str = ""
    href: str | None = None


class _TelegramMessage(Struct):
    id: int | str
    type: str = "message"
    date: Any = None
    date_unixtime: Any = None
    edited: Any = None
    edited_unixtime: Any = None
    sender: str | None = field(name="from", default=None)
    from_id: int | str | None = None
    forwarded_from: str | None = None
    text: str | list[str | _Entity] = ""

    def said(self) -> Said | Skipped:
        if self.type == "service":
            return _NOTICE
        text = "".join(map(_shown, self.text)) if isinstance(self.text, list) else self.text
        # Forwarded words are their author's. A deleted account has no name.
        speaker = self.forwarded_from or self.sender or (self.from_id and str(self.from_id))
        # `date` is in the exporting computer's zone, which the file does not name.
        at, edited = self.date_unixtime or self.date, self.edited_unixtime or self.edited
        return Said(self.id, speaker or None, text, at, edited=edited)


class _DiscordAuthor(Struct, rename="camel"):
    name: str
    nickname: str | None = None
    is_bot: bool = False


class _DiscordMessage(Struct, rename="camel"):
    id: int | str
    author: _DiscordAuthor
    type: str = "Default"
    timestamp: Any = None
    timestamp_edited: Any = None
    content: str | None = None

    def said(self) -> Said | Skipped:
        author = self.author
        if self.type in _DISCORD_NOTICES:
            return _NOTICE
        role = "assistant" if author.is_bot else "user"
        speaker = author.nickname or author.name
        return Said(
            self.id, speaker, self.content or "", self.timestamp, role, self.timestamp_edited
        )


class _MessengerMessage(Struct):
    sender_name: str
    timestamp_ms: int | str
    content: str | None = None
    is_unsent: bool = False
    call_duration: Any = None

    def said(self) -> Said | Skipped:
        if self.is_unsent or self.call_duration is not None:
            return _NOTICE
        at = self.timestamp_ms
        return Said(at, _mended(self.sender_name) or None, _mended(self.content or ""), at)


class _EncryptedMessengerMessage(Struct, rename="camel"):
    sender_name: str
    timestamp: int | str
    text: str | None = None
    is_unsent: bool = False

    def said(self) -> Said | Skipped:
        said = Said(self.timestamp, self.sender_name or None, self.text or "", self.timestamp)
        return _NOTICE if self.is_unsent else said


class Chat(NamedTuple):
    session: str
    title: object
    kind: type[_TelegramMessage | _DiscordMessage | _MessengerMessage | _EncryptedMessengerMessage]
    messages: Iterable[tuple[int, Any]]
    """Oldest first, each with its number in the file."""


def recognise(record: Mapping[str, Any], messages: list[Any]) -> Chat | None:
    """The chat that a record with `messages` is, if one of these programs wrote it."""
    numbered = list(enumerate(messages, 1))
    names = {name for message in messages if isinstance(message, dict) for name in message}
    if "role" in names:
        return None
    if names & {"from_id", "actor_id", "date_unixtime", "text_entities"} or (
        names >= {"id", "type", "date", "from"}
    ):
        title = record.get("name")
        return Chat(f"telegram-{record.get('id', title)}", title, _TelegramMessage, numbered)
    if "author" in names and isinstance(channel := record.get("channel"), dict):
        title = channel.get("name")
        return Chat(f"discord-{channel.get('id', title)}", title, _DiscordMessage, numbered)
    if names >= {"sender_name", "timestamp_ms"}:
        title = _mended(str(record.get("title") or _participants(record)))
        # The path's folder changes when a chat is archived.
        thread = str(record.get("thread_path") or "").rpartition("/")[2] or title
        return Chat(f"messenger-{thread}", title, _MessengerMessage, reversed(numbered))
    if "senderName" in names and "participants" in record:
        title = record.get("threadname") or _participants(record)
        return Chat(f"messenger-{title}", title, _EncryptedMessengerMessage, numbered)
    return None


def read_chat(where: str, chat: Chat, namer: Namer) -> Found:
    titled = {"title": chat.title} if chat.title else {}
    for number, message in chat.messages:
        place = f"{where}, message {number}"
        try:
            said = convert(message, chat.kind, strict=False).said()
        except ValidationError as error:
            yield Bad(place, f"not a message as this export has them: {error}")
            continue
        if isinstance(said, Skipped):
            yield said
        elif not said.text.strip():
            yield NO_TEXT
        else:
            # With the text in its id, a message that was edited since is one more turn.
            own = namer.name((chat.session, str(said.id), said.text))
            id = wording_id(own, chat.session, str(said.id))
            fields = {"speaker": said.speaker, "role": said.role, "text": said.text, "at": said.at}
            meta = titled | _edited(said.edited)
            yield Fields(place, fields | {"id": id, "session": chat.session, "meta": meta})


def _edited(time: object) -> dict[str, str]:
    """A time that cannot be read is no reason to lose the message."""
    with suppress(Invalid):
        if time:
            return {"edited": read_time(time, None).astimezone(UTC).isoformat("T", "milliseconds")}
    return {}


def _shown(part: str | _Entity) -> str:
    if isinstance(part, str):
        return part
    return f"{part.text} ({part.href})" if part.href else part.text


def _participants(record: Mapping[str, Any]) -> str:
    people = record.get("participants")
    listed = people if isinstance(people, list) else []
    return ", ".join(str(each.get("name") if isinstance(each, dict) else each) for each in listed)


def _mended(text: str) -> str:
    """Messenger writes each byte of UTF-8 as a character of its own, as in "cafÃ©"."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text
