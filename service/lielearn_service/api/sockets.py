"""The websocket routes: admit a client, find or make its stream, and hand both to a Connection."""

import asyncio
import logging

from starlette.datastructures import QueryParams
from starlette.types import Receive, Scope, Send

from lielearn_service.api.capacity import Usage
from lielearn_service.api.connection import Connection
from lielearn_service.api.refusals import accept, as_refusal, close
from lielearn_service.api.replica import Replica
from lielearn_service.checkpoint import Checkpoint
from lielearn_service.errors import ServiceError
from lielearn_service.protocol import parse_query, parse_settings
from lielearn_service.protocol.messages import Keepalive, parse_message
from lielearn_service.store import Session, StaleEpoch
from lielearn_service.stream import Stream

_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_HELLO_SECONDS = 10.0

logger = logging.getLogger("lielearn")


class StreamEndpoint:
    """A plain ASGI application, so that no framework stands in the path of each message."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replica, usage = self._replica, None
        await accept(scope, receive, send)
        try:
            try:
                replica.check_not_draining()
                usage = replica.capacity.admit()
                session, stream = await self._open(scope, receive, usage)
                replica.check_not_draining()
            except Exception as error:
                refusal = as_refusal(error)
                replica.metrics.refused(refusal)
                await close(send, refusal)
                return
            name = f"session {session.id}" if session else "a passing session"
            logger.info("%s stream opened on %s", stream.settings.task, name)
            cause = await Connection(replica, usage, stream, session, receive, send).run()
            why = cause.code if cause else "the client is done"
            logger.info("stream closed on %s at position %d: %s", name, stream.position, why)
        finally:
            if usage:
                replica.capacity.release(usage)

    async def _open(
        self, scope: Scope, receive: Receive, usage: Usage
    ) -> tuple[Session | None, Stream]:
        replica, query = self._replica, dict(QueryParams(scope["query_string"]))
        if "unknown" in scope["path_params"]:
            message = "websockets are at /v1/stream and /v1/sessions/{id}/stream"
            raise ServiceError("not_found", message)
        session_id = scope["path_params"].get("session_id")
        if session_id is None:
            settings = parse_query(query)
            replica.capacity.reserve_learner(usage, settings)
            return None, await asyncio.to_thread(Stream, settings, stored=False)

        acknowledged, hello = _flag(query, "ack"), _flag(query, "hello")
        if query:
            message = f"{next(iter(query))[:40]}: a stored session takes only `ack` and `hello`"
            raise ServiceError("invalid_settings", message)
        if hello:
            await _await_hello(receive)
        # All that can refuse comes before the epoch is raised, which ends the present owner.
        session = await replica.store.get(scope["owner"], session_id)
        replica.capacity.reserve_learner(usage, parse_settings(session.settings))
        if holder := replica.holder(session):
            await asyncio.shield(holder.end(as_refusal(StaleEpoch())))
        attached, data = await replica.store.attach(scope["owner"], session_id)

        def resume() -> Stream:
            start = None if data is None else Checkpoint.from_bytes(data)
            return Stream(parse_settings(attached.settings), start, acknowledged=acknowledged)

        return attached, await asyncio.to_thread(resume)


def _flag(query: dict[str, str], name: str) -> bool:
    value = _FLAGS.get(query.pop(name, "false").lower())
    if value is None:
        raise ServiceError("invalid_settings", f"{name} must be true or false")
    return value


async def _await_hello(receive: Receive) -> None:
    """A replica that wakes from a freeze must not attach for a client that has since moved on."""
    try:
        async with asyncio.timeout(_HELLO_SECONDS):
            message = await receive()
    except TimeoutError:
        raise ServiceError("idle", "`hello` promises a keepalive, and none came") from None
    if not isinstance(parse_message(message.get("text") or "{}"), Keepalive):
        raise ServiceError("invalid_message", "with `hello`, the first message is a keepalive")
