"""Makes aiokafka receive each answer into one buffer. It would copy a fetch five times."""

import asyncio
import socket
import sys
from collections import deque
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
from aiokafka import conn

_LENGTH_BYTES, _WAKING_BYTES = 4, 2 << 20
# Only records are this long: a broker takes no longer message about a group.
_LENT_BYTES = 1 << 20
# It keeps a freed buffer for the next answer. The system's would clear fresh pages for each.
_POOL = pa.mimalloc_memory_pool()


class _Receiver(conn.AIOKafkaProtocol, asyncio.BufferedProtocol):  # type: ignore[misc]
    """aiokafka reads a length, then an answer. Its reader now gets a byte for each of those."""

    def __init__(self, closed: Any, reader: Any, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(closed, reader, loop=loop)
        parts, read = deque[bytes | memoryview](), reader.readexactly

        async def next_part(_: int) -> bytes | memoryview:
            await read(1)
            return parts.popleft()

        self._parts, reader.readexactly = parts, next_part
        self._expect(_LENGTH_BYTES, is_length=True)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # Under TLS there is no telling how many bytes are still on their way.
        is_plain = not transport.get_extra_info("sslcontext") and sys.platform == "linux"
        self._socket = transport.get_extra_info("socket") if is_plain else None

    def get_buffer(self, _: int) -> memoryview:
        return self._part[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self._filled += nbytes
        while self._filled == len(self._part):
            self._parts.append(self._part if self._filled > _LENT_BYTES else bytes(self._part))
            self.data_received(b".")
            size = int.from_bytes(self._part, signed=True) if self._is_length else _LENGTH_BYTES
            self._expect(size, not self._is_length)
        if self._socket:  # each waking takes the GIL from a thread that is counting
            awaited = min(len(self._part) - self._filled, _WAKING_BYTES)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, awaited)

    def _expect(self, size: int, is_length: bool) -> None:
        self._part = memoryview(pa.allocate_buffer(size, _POOL)).cast("B")
        self._filled, self._is_length = 0, is_length


class _Answer:
    """As `io.BytesIO`, but records are lent."""

    def __init__(self, answer: bytes | memoryview) -> None:
        self._unread = memoryview(answer)

    def read(self, size: int) -> bytes | memoryview:
        part, self._unread = self._unread[:size], self._unread[size:]
        return part if size > _LENT_BYTES else bytes(part)


def keep_answers_whole() -> None:
    """For every consumer in this process."""
    conn.AIOKafkaProtocol, conn.io = _Receiver, SimpleNamespace(BytesIO=_Answer)
