"""The default store: one SQLite file, which the processes of one machine can share."""

import asyncio
import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from lielearn_service.store.base import TIMEOUT, Session, Settings, Store, Version
from lielearn_service.store.errors import (
    NewerFormat,
    SessionNotFound,
    StaleEpoch,
    StoreFull,
    StoreUnavailable,
)

FORMAT = 1

_LOG_BYTES = 4_000_000

# Checkpoints have their own table, so that reading a session never walks their pages.
_SCHEMA = (
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        owner TEXT NOT NULL,
        settings TEXT NOT NULL,
        created_at REAL NOT NULL,
        expires_in REAL,
        expires_at REAL,
        revision INTEGER NOT NULL DEFAULT 0,
        epoch INTEGER NOT NULL DEFAULT 0,
        position INTEGER NOT NULL DEFAULT 0,
        saved_at REAL
    )""",
    "CREATE INDEX by_owner ON sessions (owner, created_at)",
    "CREATE INDEX by_expiry ON sessions (expires_at)",
    """CREATE TABLE checkpoints (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        data BLOB NOT NULL
    )""",
    f"PRAGMA user_version = {FORMAT}",
)
_LIVING = "SELECT * FROM sessions WHERE (expires_at IS NULL OR expires_at > ?)"


class SqliteStore(Store):
    def __init__(self, path: Path, timeout: float = TIMEOUT) -> None:
        super().__init__(timeout)
        self.path = path
        # Two connections, so that reads do not queue behind a write that waits for a lock.
        self._reader = _Connection(path, "BEGIN", timeout / 2)
        self._writer = _Connection(path, "BEGIN IMMEDIATE", timeout / 2)

    async def _open(self) -> None:
        def prepare(db: sqlite3.Connection) -> None:
            if _format(db) == 0:
                for statement in _SCHEMA:
                    db.execute(statement)

        try:
            if await self._reader.run(_format) == 0:
                await self._writer.run(prepare)
        except NewerFormat:
            raise
        except StoreUnavailable as error:
            raise StoreUnavailable(f"cannot open {self.path}: {error.__cause__}") from error

    async def _close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def _insert(self, session: Session, limit: int) -> None:
        def insert(db: sqlite3.Connection) -> None:
            _purge(db)
            if db.execute("SELECT count(*) FROM sessions").fetchone()[0] >= limit:
                raise StoreFull(limit)
            db.execute(
                "INSERT INTO sessions (id, owner, settings, created_at, expires_in, expires_at)"
                " VALUES (:id, :owner, :settings, :created_at, :expires_in, :expires_at)",
                vars(session) | {"settings": json.dumps(session.settings)},
            )

        await self._writer.run(insert)

    async def _get(self, owner: str, session_id: str) -> Session:
        return await self._reader.run(lambda db: _find(db, owner, session_id))

    async def _page(self, owner: str, offset: int, limit: int) -> list[Session]:
        def page(db: sqlite3.Connection) -> list[Session]:
            query = f"{_LIVING} AND owner = ? ORDER BY created_at, id LIMIT ? OFFSET ?"
            return [_session(row) for row in db.execute(query, (time.time(), owner, limit, offset))]

        return await self._reader.run(page)

    async def _swap_settings(self, session: Session, settings: Settings) -> bool:
        def swap(db: sqlite3.Connection) -> bool:
            cursor = db.execute(
                "UPDATE sessions SET settings = ?, revision = revision + 1"
                " WHERE id = ? AND epoch = ? AND revision = ?",
                (json.dumps(settings), session.id, session.epoch, session.revision),
            )
            return cursor.rowcount == 1

        return await self._writer.run(swap)

    async def _delete(self, owner: str, session_id: str) -> None:
        def delete(db: sqlite3.Connection) -> None:
            _find(db, owner, session_id)
            db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))

        await self._writer.run(delete)

    async def _load(self, owner: str, session_id: str) -> tuple[Session, bytes | None]:
        return await self._reader.run(
            lambda db: (_find(db, owner, session_id), _checkpoint(db, session_id))
        )

    async def _attach(self, owner: str, session_id: str) -> tuple[Session, bytes | None]:
        return await self._writer.run(
            lambda db: (_take_over(db, owner, session_id), _checkpoint(db, session_id))
        )

    async def _save(self, session: Session, checkpoint: bytes, position: int) -> None:
        def save(db: sqlite3.Connection) -> None:
            if _find(db, session.owner, session.id).epoch > session.epoch:
                raise StaleEpoch
            _write_checkpoint(db, session.id, checkpoint, position)

        await self._writer.run(save)

    async def _replace_checkpoint(
        self, owner: str, session_id: str, checkpoint: bytes, position: int
    ) -> Session:
        def replace(db: sqlite3.Connection) -> Session:
            _take_over(db, owner, session_id)
            _write_checkpoint(db, session_id, checkpoint, position)
            return _find(db, owner, session_id)

        return await self._writer.run(replace)

    async def _versions(self, session_ids: Sequence[str]) -> dict[str, Version]:
        def versions(db: sqlite3.Connection) -> dict[str, Version]:
            query = f"{_LIVING} AND id IN (SELECT value FROM json_each(?))"
            rows = db.execute(query, (time.time(), json.dumps(session_ids)))
            return {row["id"]: (row["epoch"], row["revision"]) for row in rows}

        return await self._reader.run(versions)


class _Connection:
    """A connection on a thread of its own, which runs one transaction at a time."""

    def __init__(self, path: Path, begin: str, lock_timeout: float) -> None:
        self._path = path
        self._begin = begin
        self._lock_timeout = lock_timeout
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite")

    async def run[Result](self, transaction: Callable[[sqlite3.Connection], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(self._run, transaction))

    async def close(self) -> None:
        closing = asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown(wait=False)
        await asyncio.wait([closing], timeout=self._lock_timeout)

    @cached_property
    def _db(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(mode=0o600)
        self._path.chmod(0o600)  # SQLite gives its other files the same mode
        db = sqlite3.connect(self._path, timeout=self._lock_timeout, isolation_level=None)
        db.row_factory = sqlite3.Row
        # Of a new file. Each page of a checkpoint costs several system calls.
        db.execute("PRAGMA page_size = 16384")
        db.execute("PRAGMA journal_mode = WAL")
        [page_size] = db.execute("PRAGMA page_size").fetchone()
        db.execute(f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // page_size}")
        # Clients drop their copy of the input once a checkpoint is announced, so it must last.
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA foreign_keys = ON")
        return db

    def _run[Result](self, transaction: Callable[[sqlite3.Connection], Result]) -> Result:
        try:
            with self._db as db:
                db.execute(self._begin)
                _format(db)
                return transaction(db)
        except (sqlite3.DatabaseError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise StoreUnavailable(f"the store cannot be used: {reason}") from error

    def _close(self) -> None:
        if "_db" in vars(self):
            self._db.close()


def _format(db: sqlite3.Connection) -> int:
    """The file's format, which is 0 while it is empty."""
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise NewerFormat(found, FORMAT)
    return found


def _purge(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM sessions WHERE expires_at <= ?", (time.time(),))


def _session(row: sqlite3.Row) -> Session:
    return Session(**dict(row, settings=json.loads(row["settings"])))


def _find(db: sqlite3.Connection, owner: str, session_id: str) -> Session:
    query = f"{_LIVING} AND id = ? AND owner = ?"
    row = db.execute(query, (time.time(), session_id, owner)).fetchone()
    if row is None:
        raise SessionNotFound
    return _session(row)


def _take_over(db: sqlite3.Connection, owner: str, session_id: str) -> Session:
    _find(db, owner, session_id)
    db.execute(
        "UPDATE sessions SET epoch = epoch + 1, expires_at = ? + expires_in WHERE id = ?",
        (time.time(), session_id),
    )
    return _find(db, owner, session_id)


def _checkpoint(db: sqlite3.Connection, session_id: str) -> bytes | None:
    row = db.execute("SELECT data FROM checkpoints WHERE id = ?", (session_id,)).fetchone()
    return row["data"] if row else None


def _write_checkpoint(db: sqlite3.Connection, session_id: str, data: bytes, position: int) -> None:
    db.execute(
        "UPDATE sessions SET position = :position, saved_at = :now, expires_at = :now + expires_in"
        " WHERE id = :id",
        {"position": position, "now": time.time(), "id": session_id},
    )
    db.execute("REPLACE INTO checkpoints VALUES (?, ?)", (session_id, data))
    _purge(db)
