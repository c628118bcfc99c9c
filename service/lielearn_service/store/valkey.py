"""The store that replicas share: a Valkey or Redis server. valkey.lua holds its layout."""

import itertools
import json
import time
from collections.abc import Sequence
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from valkey.asyncio import BlockingConnectionPool, Valkey
from valkey.exceptions import TimeoutError as ValkeyTimeout
from valkey.exceptions import ValkeyError

from lielearn_service.store.base import TIMEOUT, Session, Settings, Store, Version
from lielearn_service.store.errors import (
    NewerFormat,
    SessionNotFound,
    StaleEpoch,
    StoreError,
    StoreFull,
    StoreUnavailable,
)

FORMAT = 1


class ValkeyStore(Store):
    def __init__(self, url: str, timeout: float = TIMEOUT) -> None:
        super().__init__(timeout)
        self._client = Valkey.from_pool(_pool(url))
        self._script = self._client.register_script(
            files(__package__).joinpath("valkey.lua").read_text()
        )
        self._save_numbers = itertools.count(1)

    async def _open(self) -> None:
        await self._call("open")

    async def _close(self) -> None:
        await self._client.aclose()

    async def _insert(self, session: Session, limit: int) -> None:
        values = map(json.dumps, (session.settings, session.created_at, session.expires_in))
        if not await self._call("insert", session.owner, session.id, *values, limit):
            raise StoreFull(limit)

    async def _get(self, owner: str, session_id: str) -> Session:
        return _session(await self._call("get", owner, session_id))

    async def _page(self, owner: str, offset: int, limit: int) -> list[Session]:
        return [_session(fields) for fields in await self._call("page", owner, offset, limit)]

    async def _swap_settings(self, session: Session, settings: Settings) -> bool:
        expected = (session.owner, session.id, session.epoch, session.revision)
        return bool(await self._call("swap_settings", *expected, json.dumps(settings)))

    async def _delete(self, owner: str, session_id: str) -> None:
        await self._call("delete", owner, session_id)

    async def _load(self, owner: str, session_id: str) -> tuple[Session, bytes | None]:
        fields, checkpoint = await self._call("load", owner, session_id)
        return _session(fields), checkpoint

    async def _attach(self, owner: str, session_id: str) -> tuple[Session, bytes | None]:
        fields, checkpoint = await self._call("attach", owner, session_id, time.time())
        return _session(fields), checkpoint

    async def _save(self, session: Session, checkpoint: bytes, position: int) -> None:
        fence = (session.owner, session.id, session.epoch, next(self._save_numbers))
        await self._call("save", *fence, checkpoint, position, time.time())

    async def _replace_checkpoint(
        self, owner: str, session_id: str, checkpoint: bytes, position: int
    ) -> Session:
        arguments = (owner, session_id, checkpoint, position, time.time())
        return _session(await self._call("replace_checkpoint", *arguments))

    async def _versions(self, session_ids: Sequence[str]) -> dict[str, Version]:
        versions = json.loads(await self._call("versions", json.dumps(session_ids)))
        return {session_id: tuple(version) for session_id, version in versions.items()}

    async def _call(self, operation: str, *arguments: str | bytes | float) -> Any:
        try:
            status, value = await self._script(args=(FORMAT, operation, *arguments))
        except ValkeyTimeout:  # the client's own clock can run out before ours does
            raise self._no_answer() from None
        except (ValkeyError, OSError) as error:
            raise StoreUnavailable(f"the store cannot be used: {error}") from error
        match status:
            case b"missing":
                raise SessionNotFound
            case b"stale":
                raise StaleEpoch
            case b"newer":
                raise NewerFormat(int(value), FORMAT)
        return value


def _pool(url: str) -> BlockingConnectionPool:
    try:
        parts = urlsplit(url)
        # With a bare / ? or # in the password, its start would be taken for the host and port.
        if parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
            # The client's default accepts a certificate made out to any name.
            tls = {"ssl_check_hostname": True} if parts.scheme in ("valkeys", "rediss") else {}
            pool = BlockingConnectionPool.from_url(url, max_connections=16, **tls)
            pool.connection_class(**pool.connection_kwargs)  # only checks the options
            return pool
    except ValueError, TypeError:
        pass  # the parser's message can quote the password
    raise StoreError(
        "the store's address must have the form valkey://[[user]:password@]host[:port][/database],"
        " with the password percent-encoded"
    )


def _session(fields: Sequence[bytes]) -> Session:
    session_id, owner, *values = fields
    return Session(session_id.decode(), owner.decode(), *map(json.loads, values))
