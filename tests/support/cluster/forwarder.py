"""Runs on the node, and passes on the connections to a socket that was bound outside it."""

import asyncio
import socket
import sys
from contextlib import closing, suppress


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()


async def main(host, port):
    async def connect(from_client, to_client):
        with closing(to_client), suppress(OSError):
            to_client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            from_server, to_server = await asyncio.open_connection(host, port)
            await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))

    server = await asyncio.start_server(connect, sock=socket.socket(fileno=sys.stdin.fileno()))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
