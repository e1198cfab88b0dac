"""Bearer tokens. Redis holds only their hashes, so a backup gives nobody access.

All tokens are fields of one hash. A product may have one for each customer, so nothing here but
a listing and revoking an admin reads them all.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from memd import wire
from memd.connection import Connection
from memd.errors import Forbidden, NotFound
from memd.keys import Keys

DEFAULT_RATE = 500
MAX_RATE = 1_000_000

_ID_LENGTH = 12
_PAGE = 1000
# Each new token has this many others checked for expiry, which keeps expired ones a small share.
_SWEPT = 20


class Grant(msgspec.Struct, kw_only=True):
    """What a token may do.

    It reads `spaces`, where None is every space, and with `write` it also writes them.
    It only reads those in `read`. An `admin` may make, list and revoke tokens.
    """

    id: str
    name: str | None
    spaces: list[str] | None
    write: bool
    created: datetime
    expires: datetime | None
    read: list[str] = []
    admin: bool = False
    rate: int = DEFAULT_RATE
    made_by: str | None = None
    """The id of the admin token that made it."""

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires <= datetime.now(UTC)

    @property
    def readable(self) -> list[str] | None:
        return None if self.spaces is None else [*self.spaces, *self.read]

    @property
    def writable(self) -> list[str] | None:
        return self.spaces if self.write else []

    def may_write(self, space: str) -> bool:
        return self.writable is None or space in self.writable

    def check_read(self, *spaces: str) -> None:
        for space in spaces:
            if self.readable is not None and space not in self.readable:
                raise Forbidden(f"this token may not use the space {space!r}")

    def check_write(self, space: str) -> None:
        if not self.may_write(space):
            self.check_read(space)
            raise Forbidden(f"this token may only read the space {space!r}")


_grants = msgspec.json.Decoder(Grant)


class Tokens:
    def __init__(self, redis: Connection, keys: Keys) -> None:
        self._redis = redis
        self._key = keys.tokens

    async def create(
        self,
        spaces: Sequence[str] | None,
        *,
        write: bool = True,
        read: Sequence[str] = (),
        admin: bool = False,
        name: str | None = None,
        ttl: float | None = None,
        rate: int = DEFAULT_RATE,
        made_by: str | None = None,
    ) -> tuple[str, Grant]:
        """A new token, which cannot be shown again, and its grant."""
        for space in (*(spaces or ()), *read):
            wire.build(wire.Message, {"space": space})
        token = f"memd_{secrets.token_urlsafe(32)}"
        digest, now = _digest(token), datetime.now(UTC)
        own = None if spaces is None else dict.fromkeys(spaces)
        grant = Grant(
            id=digest[:_ID_LENGTH],
            name=name,
            spaces=None if own is None else list(own),
            write=write,
            read=[] if own is None else [each for each in dict.fromkeys(read) if each not in own],
            admin=admin,
            rate=rate,
            made_by=made_by,
            created=now,
            expires=None if ttl is None else now + timedelta(seconds=ttl),
        )
        sample = _decoded(await self._redis.call("HRANDFIELD", self._key, _SWEPT, "WITHVALUES"))
        await self._redis.batch(
            [
                ("HSET", self._key, digest, msgspec.json.encode(grant)),
                *(("HDEL", self._key, old) for old, each in sample.items() if each.is_expired),
            ],
            replicated=True,
        )
        return token, grant

    async def find(self, token: str) -> Grant | None:
        """Never cached, so that a revoked token stops working on every worker at once."""
        raw = await self._redis.call("HGET", self._key, _digest(token))
        grant = _grants.decode(raw) if raw else None
        return grant if grant and not grant.is_expired else None

    async def ended(self, tokens: Sequence[str]) -> Sequence[str]:
        """Those that are revoked or have expired."""
        ended = []
        for start in range(0, len(tokens), _PAGE):
            part = tokens[start : start + _PAGE]
            found = await self._redis.call("HMGET", self._key, *map(_digest, part))
            pairs = zip(part, found, strict=True)
            ended += [token for token, raw in pairs if not raw or _grants.decode(raw).is_expired]
        return ended

    async def page(self, cursor: str) -> tuple[list[Grant], str | None]:
        """Some of the tokens that work, and the cursor of the next page if there is one."""
        after, flat = await self._redis.call("HSCAN", self._key, cursor, "COUNT", _PAGE)
        return _live(_decoded(flat)), None if after == b"0" else after.decode()

    async def list(self) -> list[Grant]:
        return _live(await self._matching("*"))

    async def revoke(self, id_or_token: str, *, keep_made: bool = False) -> Grant:
        """With the tokens that it made, even if it has itself expired or been revoked before."""
        is_id = re.fullmatch(f"[0-9a-f]{{{_ID_LENGTH}}}", id_or_token)
        start = id_or_token if is_id else _digest(id_or_token)
        found = await self._matching(f"{start}*")
        await self._delete(found)  # First, so that it makes no more.
        grant = next(iter(found.values()), None)
        made = {}
        if not keep_made and (grant is None or grant.admin):
            every = await self._matching("*")
            made = {key: each for key, each in every.items() if each.made_by == start[:_ID_LENGTH]}
            await self._delete(made)
        if grant:
            return grant
        if made:
            raise NotFound("that token had already ended; those that it made are now revoked")
        raise NotFound("there is no such token; `memd token list` shows their ids")

    async def _delete(self, grants: dict[bytes, Grant]) -> None:
        if grants:
            await self._redis.batch([("HDEL", self._key, key) for key in grants], replicated=True)

    async def _matching(self, pattern: str) -> dict[bytes, Grant]:
        pages = self._redis.scan("HSCAN", self._key, "MATCH", pattern, "COUNT", _PAGE)
        return _decoded([part async for page in pages for part in page])


def _decoded(flat: Sequence[bytes]) -> dict[bytes, Grant]:
    return dict(zip(flat[::2], map(_grants.decode, flat[1::2]), strict=True))


def _live(grants: dict[bytes, Grant]) -> list[Grant]:
    return sorted((g for g in grants.values() if not g.is_expired), key=lambda g: g.created)


def _digest(token: str) -> str:
    # A token has 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
