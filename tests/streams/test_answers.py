"""A broker's answers come whole from a real socket, however they are cut on the way."""

import asyncio
import random
from itertools import pairwise

import pytest

from streams.worker.whole_answers import _Answer, _Receiver


async def received(stream, cuts):
    """What aiokafka's loop reads before the connection ends."""

    async def send(_, writer):
        for start, stop in pairwise([0, *cuts, len(stream)]):
            writer.write(stream[start:stop])
            await writer.drain()
            await asyncio.sleep(0.001)
        writer.close()

    loop, reader, answers = asyncio.get_running_loop(), asyncio.StreamReader(), []
    async with await asyncio.start_server(send, "127.0.0.1") as server:
        receiver = _Receiver(loop.create_future(), reader, loop=loop)
        transport, _ = await loop.create_connection(
            lambda: receiver, *server.sockets[0].getsockname()
        )
        try:
            while True:
                size = int.from_bytes(await reader.readexactly(4))
                answers.append(bytes(await reader.readexactly(size)))
        except asyncio.IncompleteReadError:
            transport.close()
    return answers


@pytest.mark.parametrize("seed", range(5))
def test_every_whole_answer_is_read_and_a_cut_one_is_not(seed):
    rng = random.Random(seed)
    answers = [rng.randbytes(rng.choice([0, 1, 4, 300, 1 << 20, 5_000_000])) for _ in range(8)]
    stream = b"".join(len(answer).to_bytes(4) + answer for answer in [*answers, b"x" * 99])
    stream = stream[: -rng.randint(1, 102)]
    cuts = sorted([1, 3, *rng.sample(range(len(stream)), 30)])
    assert asyncio.run(asyncio.wait_for(received(stream, cuts), 30)) == answers


def test_records_are_lent_and_the_rest_is_bytes():
    whole = bytearray(b"name" + bytes(2 << 20) + b"end")
    answer = _Answer(memoryview(whole))
    assert answer.read(4).decode() == "name"
    assert answer.read(2 << 20).obj is whole
    assert answer.read(9) == b"end"
