"""Where sessions, checkpoints and epochs are kept: one interface, over SQLite or Valkey."""

from pathlib import Path

from lielearn_service.store.base import Session, Settings, Store
from lielearn_service.store.errors import (
    NewerFormat,
    SessionNotFound,
    StaleEpoch,
    StoreError,
    StoreFull,
    StoreUnavailable,
)
from lielearn_service.store.sqlite import SqliteStore
lazy from lielearn_service.store.valkey import ValkeyStore

__all__ = [
    "NewerFormat",
    "Session",
    "SessionNotFound",
    "Settings",
    "StaleEpoch",
    "Store",
    "StoreError",
    "StoreFull",
    "StoreUnavailable",
    "open_store",
]

_SCHEMES = ("valkey", "valkeys", "redis", "rediss")


def open_store(url: str | None, data_dir: Path) -> Store:
    """The store at `url`, or SQLite in `data_dir` when there is none; use it in `async with`."""
    if not url:
        return SqliteStore(data_dir / "sessions.db")
    if not url.startswith(tuple(f"{scheme}://" for scheme in _SCHEMES)):
        raise StoreError("the store's address must start with " + ":// or ".join(_SCHEMES) + "://")
    try:
        return ValkeyStore(url)
    except ModuleNotFoundError as error:
        raise StoreError("a Valkey or Redis store needs lielearn's `valkey` extra") from error
