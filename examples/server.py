"""A WebSocket server on loopback that detects in many calls at once. It needs `websockets`.

python examples/server.py [PORT] [MODEL]

A client connects to ws://127.0.0.1:8765/?rate=8000&format=mulaw, and sends audio as binary
messages and then the text "end". It gets a JSON message for each onset, event and withdrawal.
"""

from __future__ import annotations

import asyncio
import json
import sys
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from websockets import CloseCode, ConnectionClosed
from websockets.asyncio.server import ServerConnection, serve

import nonlex


async def listen(socket: ServerConnection, call: nonlex.AsyncStream) -> None:
    try:
        async for message in socket:
            if message == "end":
                break
            if isinstance(message, str):
                raise nonlex.NonlexError('Send audio as binary messages, and then the text "end".')
            await call.push(message)
    finally:
        await call.close()


async def answer(socket: ServerConnection, call: nonlex.AsyncStream) -> None:
    with suppress(ConnectionClosed):
        async for report in call:
            fields = {name: getattr(report, name, None) for name in ("start", "end", "label")}
            await socket.send(json.dumps({"type": type(report).__name__.lower(), **fields}))


async def handle(pool: nonlex.StreamPool, socket: ServerConnection) -> None:
    options = dict(parse_qsl(urlsplit(socket.request.path).query))
    with suppress(ConnectionClosed):
        try:
            rate_hz, sample_format = int(options.get("rate", 8000)), options.get("format", "mulaw")
            call = await pool.open(rate_hz, sample_format=sample_format, onsets=True)
            answering = asyncio.create_task(answer(socket, call))
            try:
                await listen(socket, call)
            finally:
                await answering
        except (nonlex.NonlexError, ValueError) as error:
            await socket.send(json.dumps({"type": "error", "message": str(error)}))
            await socket.close(CloseCode.UNSUPPORTED_DATA)


async def main(port: str = "8765", model: str = "default") -> None:
    handler = partial(handle, nonlex.StreamPool(nonlex.load(model)))
    # A web page always names its origin, so this keeps the pages in your browser out.
    async with serve(handler, "127.0.0.1", int(port), origins=[None], compression=None) as server:
        print(f"Listening on ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
