"""Stored sessions, over REST."""

import json
import os
import re
from ssl import SSLContext
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
import numpy as np

from lielearn_service.errors import ServiceError

type Json = dict[str, Any]

_PAGE = 1000


def as_json(values: Json) -> str:
    """NumPy's arrays and numbers become plain ones, and a complex number a pair."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, complex):
            return [value.real, value.imag]
        raise TypeError(f"{type(value).__name__} cannot be sent as a setting")

    return json.dumps(values, default=plain)


class Sessions:
    """Blocking calls, which raise ServiceError. The token defaults to `LIELEARN_TOKEN`."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        ssl: SSLContext | None = None,
        timeout: float = 30.0,
    ) -> None:
        self.url = re.sub(r"^ws", "http", url if "://" in url else f"http://{url}").rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise ValueError("url must begin with ws://, wss://, http:// or https://")
        token = (token or os.environ.get("LIELEARN_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("token must be printable ASCII")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.secure = self.url.startswith("https")
        self.local = urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")
        self._ssl = ssl
        self._timeout = timeout

    def create(self, **settings: Any) -> Json:
        return self._json("POST", "", settings)

    def list(self) -> list[Json]:
        sessions: list[Json] = []
        while True:
            page = self._json("GET", f"?offset={len(sessions)}&limit={_PAGE}")["sessions"]
            sessions += page
            if len(page) < _PAGE:
                return sessions

    def get(self, session: str, /) -> Json:
        return self._json("GET", _path(session))

    def update(self, session: str, /, **changes: Any) -> Json:
        return self._json("PATCH", _path(session), changes)

    def delete(self, session: str, /) -> None:
        self._call("DELETE", _path(session))

    def model(self, session: str, /) -> dict[str, Any]:
        """The learned matrices, as arrays."""
        return as_arrays(self._json("GET", _path(session, "/model")))

    def export_checkpoint(self, session: str, /) -> bytes:
        return self._call("GET", _path(session, "/checkpoint"))

    def import_checkpoint(self, session: str, data: bytes, /) -> None:
        self._call("PUT", _path(session, "/checkpoint"), data, "application/octet-stream")

    def stream_url(self, session: str, /) -> str:
        return f"ws{self.url.removeprefix('http')}/v1/sessions{_path(session, '/stream')}"

    def _json(self, method: str, path: str, values: Json | None = None) -> Json:
        body = None if values is None else as_json(values).encode()
        answer: Json = json.loads(self._call(method, path, body))
        return answer

    def _call(
        self, method: str, path: str, body: bytes | None = None, kind: str = "application/json"
    ) -> bytes:
        try:
            response = httpx.request(
                method,
                f"{self.url}/v1/sessions{path}",
                content=body,
                headers=self.headers | {"Content-Type": kind},
                verify=self._ssl or self.secure,  # plain HTTP need not load the authorities
                timeout=self._timeout,
                trust_env=not self.local,
            )
        except httpx.TransportError as error:
            raise ServiceError("unreachable", f"cannot reach {self.url}: {error}") from error
        if response.is_success:
            return response.content
        try:
            refusal = response.json()
            raise ServiceError(refusal["code"], refusal["message"])
        except ValueError, KeyError, TypeError:
            message = f"{self.url} answered {response.status_code}, and not as lielearn does"
            raise ServiceError("unreachable", message) from None


def as_arrays(message: Json) -> dict[str, Any]:
    """The matrices of a `model` message."""
    return {
        name: np.array(value["real"]) + 1j * np.array(value["imag"])
        if isinstance(value, dict)
        else np.array(value)
        for name, value in message["matrices"].items()
    }


def _path(session: str, rest: str = "") -> str:
    return f"/{quote(session, safe='') or '-'}{rest}"
