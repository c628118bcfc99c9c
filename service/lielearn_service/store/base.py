"""The interface of every store, with all the logic that does not depend on the database."""

import asyncio
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from lielearn_service.store.errors import StaleEpoch, StoreUnavailable

type Settings = dict[str, Any]
type Version = tuple[int, int]  # epoch, revision

TIMEOUT = 3.0
POLL_INTERVAL = 0.25


@dataclass(frozen=True)
class Session:
    """A stored session as it was at one moment. Times are seconds since 1970."""

    id: str
    owner: str
    settings: Settings
    created_at: float
    expires_in: float | None = None  # seconds that it lasts after its last use; None is for ever
    expires_at: float | None = None
    revision: int = 0  # raised by each change of settings
    epoch: int = 0  # raised by each change of the checkpoint's one rightful writer
    position: int = 0  # of the checkpoint, in input samples
    saved_at: float | None = None  # None until there is a checkpoint


class Store(ABC):
    """Sessions, each with JSON settings and at most one checkpoint of opaque bytes.

    Every call but `changed` ends within `timeout` seconds, or raises StoreUnavailable.
    A session that is not `owner`'s is not found.
    """

    def __init__(self, timeout: float = TIMEOUT) -> None:
        self.timeout = timeout
        self._watchers: dict[asyncio.Event, Session] = {}
        self._poller: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        try:
            async with self._bounded():
                await self._open()
        except BaseException:
            await self._close()
            raise
        self._poller = asyncio.create_task(self._poll())
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._poller:
            self._poller.cancel()
            await asyncio.wait([self._poller])
        await self._close()

    async def create(
        self, owner: str, settings: Settings, *, limit: int, expires_in: float | None = None
    ) -> Session:
        """Store a new session, unless all owners together have `limit` already (StoreFull).

        With `expires_in`, it is deleted after so many seconds with no attachment or checkpoint.
        """
        now = time.time()
        expires_at = None if expires_in is None else now + expires_in
        session = Session(secrets.token_hex(12), owner, settings, now, expires_in, expires_at)
        async with self._bounded():
            await self._insert(session, limit)
        return session

    async def get(self, owner: str, session_id: str) -> Session:
        async with self._bounded():
            return await self._get(owner, session_id)

    async def sessions(self, owner: str, *, offset: int = 0, limit: int = 1000) -> list[Session]:
        """One page of the owner's sessions, oldest first."""
        async with self._bounded():
            return await self._page(owner, min(offset, 2**62), min(limit, 2**62))

    async def update_settings(
        self,
        owner: str,
        session_id: str,
        change: Callable[[Settings], Settings],
        *,
        epoch: int | None = None,
    ) -> Session:
        """Store `change(settings)`, calling it again if another update came in between.

        What `change` raises is passed on. A stream gives its `epoch`, to be fenced as in `save`.
        """
        async with self._bounded():
            while True:
                session = await self._get(owner, session_id)
                if epoch is not None and session.epoch > epoch:
                    raise StaleEpoch
                settings = change(session.settings)
                if await self._swap_settings(session, settings):
                    break
        self._wake(session_id)
        return replace(session, settings=settings, revision=session.revision + 1)

    async def delete(self, owner: str, session_id: str) -> None:
        async with self._bounded():
            await self._delete(owner, session_id)
        self._wake(session_id)

    async def load(self, owner: str, session_id: str) -> tuple[Session, bytes | None]:
        """The session and its checkpoint, leaving a live stream alone."""
        async with self._bounded():
            return await self._load(owner, session_id)

    async def attach(self, owner: str, session_id: str) -> tuple[Session, bytes | None]:
        """Take the session over: raise its epoch, and return it with its checkpoint."""
        async with self._bounded():
            attached = await self._attach(owner, session_id)
        self._wake(session_id)
        return attached

    async def save(self, session: Session, checkpoint: bytes, position: int) -> None:
        """Write the checkpoint, unless the epoch has risen past `session.epoch` (StaleEpoch)."""
        async with self._bounded():
            await self._save(session, checkpoint, position)

    async def replace_checkpoint(
        self, owner: str, session_id: str, checkpoint: bytes, position: int
    ) -> Session:
        """Write the checkpoint and raise the epoch, so that no live stream overwrites it."""
        async with self._bounded():
            session = await self._replace_checkpoint(owner, session_id, checkpoint, position)
        self._wake(session_id)
        return session

    async def changed(self, session: Session) -> Session:
        """Wait until the settings are not `session`'s any more, and return the session then.

        Raises SessionNotFound or StaleEpoch once that is so, and waits through an outage. This
        compares states, so a change between two calls is not missed. One made by this object is
        seen at once, and one made elsewhere within POLL_INTERVAL.
        """
        woken = asyncio.Event()
        self._watchers[woken] = session
        try:
            while True:
                woken.clear()
                with suppress(StoreUnavailable):
                    current = await self.get(session.owner, session.id)
                    if current.epoch > session.epoch:
                        raise StaleEpoch
                    if current.revision != session.revision:
                        return replace(current, epoch=session.epoch)
                await woken.wait()
        finally:
            del self._watchers[woken]

    def _wake(self, session_id: str) -> None:
        for woken, session in self._watchers.items():
            if session.id == session_id:
                woken.set()

    async def _poll(self) -> None:
        # One query for all of a replica's streams. Unlike a subscription, it has nothing to
        # repair after an outage.
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            if not (watchers := dict(self._watchers)):
                continue
            with suppress(StoreUnavailable):
                async with self._bounded():
                    versions = await self._versions([s.id for s in watchers.values()])
                for woken, session in watchers.items():
                    if versions.get(session.id) != (session.epoch, session.revision):
                        woken.set()

    @asynccontextmanager
    async def _bounded(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError:
            raise self._no_answer() from None

    def _no_answer(self) -> StoreUnavailable:
        return StoreUnavailable(f"the store did not answer in {self.timeout:g} s")

    # Each of these is one atomic step in the database.

    @abstractmethod
    async def _open(self) -> None: ...

    @abstractmethod
    async def _close(self) -> None: ...

    @abstractmethod
    async def _insert(self, session: Session, limit: int) -> None: ...

    @abstractmethod
    async def _get(self, owner: str, session_id: str) -> Session: ...

    @abstractmethod
    async def _page(self, owner: str, offset: int, limit: int) -> list[Session]: ...

    @abstractmethod
    async def _swap_settings(self, session: Session, settings: Settings) -> bool:
        """Write the settings if the stored epoch and revision are still `session`'s."""

    @abstractmethod
    async def _delete(self, owner: str, session_id: str) -> None: ...

    @abstractmethod
    async def _load(self, owner: str, session_id: str) -> tuple[Session, bytes | None]: ...

    @abstractmethod
    async def _attach(self, owner: str, session_id: str) -> tuple[Session, bytes | None]: ...

    @abstractmethod
    async def _save(self, session: Session, checkpoint: bytes, position: int) -> None: ...

    @abstractmethod
    async def _replace_checkpoint(
        self, owner: str, session_id: str, checkpoint: bytes, position: int
    ) -> Session: ...

    @abstractmethod
    async def _versions(self, session_ids: Sequence[str]) -> dict[str, Version]:
        """The versions of those sessions that exist."""
