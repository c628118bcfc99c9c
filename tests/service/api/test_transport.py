import asyncio
from unittest.mock import Mock

import pytest
import uvicorn
from uvicorn.server import ServerState
from websockets.client import ClientProtocol
from websockets.uri import parse_uri

from lielearn_service.api.refusals import accept
from lielearn_service.api.transport import ReadAhead


@pytest.mark.parametrize(("sizes", "stops"), [([5120], 0), ([5120, 5120], 1), ([1 << 20], 1)])
def test_reading_stops_unless_one_small_message_is_all_that_waits(sizes, stops):
    async def converse():
        accepted, transport = asyncio.Event(), Mock(**{"is_closing.return_value": False})
        transport.get_extra_info.return_value = None

        async def app(scope, receive, send):
            await accept(scope, receive, send)
            accepted.set()
            await asyncio.Future()

        server = ReadAhead(uvicorn.Config(app, log_config=None), ServerState(), {})
        server.connection_made(transport)
        client = ClientProtocol(parse_uri("ws://localhost"))
        client.send_request(client.connect())
        server.data_received(*client.data_to_send())
        await accepted.wait()
        client.receive_data(*transport.write.call_args.args)
        for size in sizes:
            client.send_binary(bytes(size))
            server.data_received(*client.data_to_send())
        assert transport.pause_reading.call_count == stops
        assert [len((await server.receive())["bytes"]) for _ in sizes] == sizes
        assert transport.resume_reading.call_count == stops

    asyncio.run(converse())
