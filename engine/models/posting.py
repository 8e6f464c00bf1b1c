"""Posting to one URL again and again, on aiohttp's own pool and parser.

A session builds each request's URL, headers and response object anew, which is half of the CPU of a call. Here
only the body changes, so the head is written once.
"""

import asyncio
import ssl
from collections.abc import Mapping

import aiohttp
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from sagebench.engine.models.faults import CallFailed, Fault

_NO_TIMEOUT = aiohttp.ClientTimeout()


class Poster:
    """It goes through no proxy, and follows no redirect."""

    def __init__(
        self,
        connector: aiohttp.BaseConnector,
        url: URL,
        headers: CIMultiDict[str],
        certificates: ssl.SSLContext | bool,
        timeout_s: float,
        max_bytes: int,
    ) -> None:
        self._connector = connector
        self._timeout_s = timeout_s
        self._max_bytes = max_bytes
        loop = asyncio.get_running_loop()
        self._request = aiohttp.ClientRequest("POST", url, headers=headers, ssl=certificates, loop=loop)
        fields = (
            f"{name}: {value}"
            for name, value in self._request.headers.items()
            if name.lower() != "content-length"
        )
        self._head = "\r\n".join((f"POST {url.raw_path_qs} HTTP/1.1", *fields, "Content-Length: ")).encode()

    async def post(self, body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        """The status, headers and body. Raises what a session would, and CallFailed for a body that is too large."""
        async with asyncio.timeout(self._timeout_s):
            connection = await self._connector.connect(self._request, [], _NO_TIMEOUT)
            try:
                protocol, transport = connection.protocol, connection.transport
                if protocol is None or transport is None:
                    raise aiohttp.ServerDisconnectedError
                protocol.set_response_params(read_until_eof=True)
                transport.write(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
                message, content = await protocol.read()
                while 100 <= message.code < 200:
                    message, content = await protocol.read()
                data = content.read_nowait()
                if not content.at_eof() or len(data) > self._max_bytes:
                    data = await read_rest(content, data, self._max_bytes)
            except BaseException as error:
                connection.close()
                if isinstance(error, HttpProcessingError | aiohttp.EofStream):
                    raise aiohttp.ClientPayloadError(f"no HTTP answer: {error}") from None
                raise
        connection.release()
        return message.code, message.headers, data


async def read_rest(content: aiohttp.StreamReader, start: bytes, max_bytes: int) -> bytes:
    data = bytearray(start)
    while len(data) <= max_bytes:
        if not (chunk := await content.readany()):
            return bytes(data)
        data += chunk
    raise CallFailed(Fault.TOO_LARGE, f"the reply exceeds what max_reply_bytes allows ({max_bytes} bytes)")
