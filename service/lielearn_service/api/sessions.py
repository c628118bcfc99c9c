"""The REST routes under /v1."""

import asyncio
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from lielearn_service.api.access import TICKET_SECONDS
from lielearn_service.api.replica import Replica
from lielearn_service.checkpoint import Checkpoint
from lielearn_service.errors import ServiceError
from lielearn_service.protocol import AnySettings, Settings, parse_settings
from lielearn_service.protocol.messages import Error, Matrices, model_message
from lielearn_service.protocol.tasks import EXAMPLES
from lielearn_service.store import Session
from lielearn_service.stream import restored_learner

_BINARY = "application/octet-stream"
_BINARY_CONTENT = {"content": {_BINARY: {"schema": {"type": "string", "format": "binary"}}}}
# Settings that do not bear on what a learner's state means.
_INCIDENTAL = {"encoding", "output_encoding", "output", "expires_in", "basis", "select", "channels"}


class SessionView(BaseModel):
    id: str
    settings: dict[str, Any]
    position: int
    created_at: datetime
    saved_at: datetime | None
    expires_at: datetime | None


class SessionList(BaseModel):
    sessions: list[SessionView]


class Ticket(BaseModel):
    ticket: str
    expires_in: int


async def _replica(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


async def _owner(request: Request) -> str:
    return str(request.scope["owner"])


Here = Annotated[Replica, Depends(_replica)]
Owner = Annotated[str, Depends(_owner)]
Id = Annotated[str, Path(description="The session's `id`.")]

router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for OpenAPI: the guard has checked
    responses={"4XX": {"model": Error}, 503: {"model": Error}},
)


@router.post("/sessions", status_code=201)
async def create_session(
    settings: Annotated[AnySettings, Body(examples=EXAMPLES)],
    replica: Here,
    owner: Owner,
    response: Response,
) -> SessionView:
    """Store a new session, and return it with the settings applied."""
    replica.capacity.check_size(settings)
    await asyncio.to_thread(settings.build)
    session = await replica.store.create(
        owner, settings.applied(), limit=replica.config.max_sessions, expires_in=settings.expires_in
    )
    response.headers["Location"] = f"/v1/sessions/{session.id}"
    return _view(session)


@router.get("/sessions")
async def list_sessions(
    replica: Here,
    owner: Owner,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> SessionList:
    """One page of your sessions, oldest first."""
    sessions = await replica.store.sessions(owner, offset=offset, limit=limit)
    return SessionList(sessions=[_view(session) for session in sessions])


@router.get("/sessions/{session_id}")
async def read_session(session_id: Id, replica: Here, owner: Owner) -> SessionView:
    """A session's settings, and the position of its checkpoint."""
    return _view(await replica.store.get(owner, session_id))


@router.patch("/sessions/{session_id}")
async def update_session(
    session_id: Id,
    changes: Annotated[dict[str, Any], Body(examples=[{"frozen": True}, {"learner": "mec"}])],
    replica: Here,
    owner: Owner,
) -> SessionView:
    """Change settings. A live stream takes them on at its next block boundary."""
    before = parse_settings((await replica.store.get(owner, session_id)).settings)
    after = before.patched(changes)
    await asyncio.to_thread(lambda: after.reconfigure(before.build(), before))
    session = await replica.store.update_settings(
        owner, session_id, lambda stored: parse_settings(stored).patched(changes).applied()
    )
    if holder := replica.holder(session):
        await holder.adopt(session)
    return _view(session)


@router.delete("/sessions/{session_id}", status_code=204)
async def delete_session(session_id: Id, replica: Here, owner: Owner) -> None:
    """Delete a session with all that it learned, and close its stream."""
    await replica.store.delete(owner, session_id)


@router.get("/sessions/{session_id}/model", response_model=Matrices)
async def read_model(session_id: Id, replica: Here, owner: Owner) -> Response:
    """The learned matrices: the stream's if it is on this replica, or else the checkpoint's."""
    session, data = await replica.store.load(owner, session_id)

    def from_checkpoint() -> str:
        checkpoint = _stored(session, data)
        learner = restored_learner(parse_settings(session.settings), checkpoint)
        return model_message(checkpoint.position, learner.model())

    holder = replica.holder(session)
    text = await (holder.model() if holder else asyncio.to_thread(from_checkpoint))
    return Response(text, media_type="application/json")


@router.get(
    "/sessions/{session_id}/checkpoint", response_class=Response, responses={200: _BINARY_CONTENT}
)
async def export_checkpoint(session_id: Id, replica: Here, owner: Owner) -> Response:
    """The latest checkpoint. It holds no input samples."""
    holder = replica.holder(await replica.store.get(owner, session_id))
    if holder and holder.keeper:
        await holder.keeper.save_promptly()
    session, data = await replica.store.load(owner, session_id)
    return Response(data or _stored(session, None).to_bytes(), media_type=_BINARY)


@router.put(
    "/sessions/{session_id}/checkpoint",
    openapi_extra={"requestBody": {"required": True, **_BINARY_CONTENT}},
)
async def import_checkpoint(
    session_id: Id, request: Request, replica: Here, owner: Owner
) -> SessionView:
    """Replace what the session has learned, and close its stream. Its settings stay."""
    settings = parse_settings((await replica.store.get(owner, session_id)).settings)
    data, position = await asyncio.to_thread(_fitted, await request.body(), settings)
    return _view(await replica.store.replace_checkpoint(owner, session_id, data, position))


@router.post("/tickets", status_code=201)
async def create_ticket(replica: Here, owner: Owner) -> Ticket:
    """A short-lived stand-in for the token, for websockets that cannot send a header."""
    return Ticket(ticket=replica.access.ticket(owner), expires_in=TICKET_SECONDS)


def _stored(session: Session, data: bytes | None) -> Checkpoint:
    return Checkpoint.from_bytes(data) if data else Checkpoint(0, parse_settings(session.settings))


def _fitted(data: bytes, settings: Settings) -> tuple[bytes, int]:
    """An imported checkpoint as this session's own, with its position."""
    checkpoint = Checkpoint.from_bytes(data)
    ours, theirs = (
        each.applied() | {"used channels": each.used_channels}
        for each in (settings, checkpoint.settings)
    )
    for name in ours:
        if name not in _INCIDENTAL | settings.changeable() and ours[name] != theirs.get(name):
            message = f"the checkpoint does not fit the session: they differ in {name}"
            raise ServiceError("invalid_checkpoint", message)
    learner = restored_learner(settings, checkpoint)
    if checkpoint.priming != (0 if checkpoint.state is None else learner.priming):
        raise ServiceError("invalid_checkpoint", "the checkpoint is corrupt: its priming is wrong")
    return replace(checkpoint, settings=settings, changes=()).to_bytes(), checkpoint.start


def _view(session: Session) -> SessionView:
    return SessionView.model_validate(session, from_attributes=True)
