"""One connection in this process, over a socket pair."""

import asyncio
import gc
import socket
import weakref

import pytest
import uvicorn
from starlette.responses import Response
from uvicorn.server import ServerState

from nukez_agent.server.allowance import Allowance
from nukez_agent.server.connection import BoundedConnection, Limits
from support.crowds import request, unfinished_batch


async def connect(app):
    """Returns the service's end, and the client's reader and writer."""
    ours, theirs = socket.socketpair()
    places, buffers = (
        Allowance(name, 1 << 20, (), BoundedConnection.drop) for name in ("connections", "buffers")
    )
    config = uvicorn.Config(app, interface="asgi3", ws="none", log_config=None, access_log=False)
    options = {"config": config, "server_state": ServerState(), "app_state": {}}
    connection = BoundedConnection(ours, Limits(places, buffers, timeout=600), **options)
    await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, ours)
    return connection, *await asyncio.open_connection(sock=theirs)


@pytest.mark.parametrize(
    "sent", [unfinished_batch(50_000), request("GET", "/") * 3], ids=["upload", "pipeline"]
)
def test_a_closed_connection_is_freed_without_a_garbage_collection(sent):
    """Under TLS, each would keep a megabyte of buffers that no limit counts."""

    async def run():
        begun, freed = asyncio.Event(), asyncio.Event()

        async def app(scope, receive, send):
            begun.set()
            while (await receive()).get("more_body"):
                pass
            await Response()(scope, receive, send)

        connection, _, writer = await connect(app)
        weakref.finalize(connection, freed.set)
        writer.write(sent)
        await begun.wait()
        connection.drop()
        del connection
        writer.close()
        await asyncio.wait_for(freed.wait(), 10)

    gc.disable()
    try:
        asyncio.run(run())
    finally:
        gc.enable()


def test_an_answer_that_was_just_made_is_sent_before_a_shutdown():
    async def run():
        async def app(scope, receive, send):
            await Response(b"a receipt")(scope, receive, send)
            connection.shutdown()

        connection, reader, writer = await connect(app)
        writer.write(request("GET", "/"))
        assert (await reader.read()).endswith(b"a receipt")
        writer.close()

    asyncio.run(run())
