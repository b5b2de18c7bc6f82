"""A backend that only passes bytes on to UPSTREAM, so that the sandbox can stand behind it as its store."""

import asyncio
import contextlib
import os
from urllib.parse import urlsplit


async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    url = urlsplit(os.environ["UPSTREAM"])
    upstream_reader, upstream_writer = await asyncio.open_connection(url.hostname, url.port)
    await asyncio.gather(pipe(reader, upstream_writer), pipe(upstream_reader, writer))


async def main() -> None:
    server = await asyncio.start_server(forward, "127.0.0.1", int(os.environ["PORT"]))
    await server.serve_forever()


asyncio.run(main())
