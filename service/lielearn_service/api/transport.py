"""uvicorn's websocket protocol, with two system calls fewer for each live message."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_SMALL = 1 << 16  # bytes


class ReadAhead(WebSocketsSansIOProtocol):
    """uvicorn stops reading after every message, and starts again when it is taken.

    This reads on past one small message, so a client that keeps pace is never stopped.
    """

    def send_receive_event_to_app(self) -> None:
        paused = self.read_paused
        if self.queue.empty() and len(self.frames) == 1 and len(self.frames[0]) <= _SMALL:
            self.read_paused = True  # so that uvicorn sees no need to
            super().send_receive_event_to_app()
            self.read_paused = paused
        else:
            super().send_receive_event_to_app()
