"""Measures stategraph's server beside LangGraph's, on the fixture graphs. It reads /proc, so it needs Linux.

The client is a bare socket, because one that needs more CPU than the server would keep the runs from overlapping.
"""

import argparse
import asyncio
import contextlib
import json
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 3
CLIENTS = 10
STREAMS = 5_000
CHAT = {
    "assistant_id": "chat",
    "input": {"messages": [{"role": "user", "content": "good day to you"}]},
    "stream_mode": ["values", "messages-tuple"],
}
LAST_CHUNK = b"\r\n0\r\n\r\n"


@dataclass
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def post(self, path: str, body: object) -> None:
        text = json.dumps(body)
        headers = f"host: localhost\r\ncontent-type: application/json\r\ncontent-length: {len(text)}"
        self.writer.write(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode())

    async def new_thread(self) -> str:
        self.post("/threads", {})
        await self.reader.readuntil(b"content-length: ")
        length = int(await self.reader.readline())
        while await self.reader.readline() != b"\r\n":
            pass
        return str(json.loads(await self.reader.readexactly(length))["thread_id"])

    async def chat(self, threads: list[str]) -> list[float]:
        """Streams a turn on each thread, and returns the milliseconds until each one's first state."""
        waits = []
        for thread in threads:
            began = time.perf_counter()
            self.post(f"/threads/{thread}/runs/stream", CHAT)
            await self.reader.readuntil(b"event: values")
            waits.append((time.perf_counter() - began) * 1000)
            assert b"Reply 1: good day to you" in await self.reader.readuntil(LAST_CHUNK)
        return waits


@dataclass
class Server:
    pid: int
    port: int

    async def connect(self) -> Connection:
        return Connection(*await asyncio.open_connection("127.0.0.1", self.port))

    def cpu_ms(self) -> float:
        """The time on a core of all its threads, in the kernel too."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def memory_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() / 1e6


@contextlib.asynccontextmanager
async def started(program: str, *arguments: str) -> AsyncIterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([program, str(port), *arguments], stdout=subprocess.DEVNULL) as process:
        server = Server(process.pid, port)
        try:
            async with asyncio.timeout(60):
                await until_listening(server)
            yield server
        finally:
            process.kill()


async def until_listening(server: Server) -> None:
    while True:
        with contextlib.suppress(ConnectionError):
            await (await server.connect()).new_thread()
            return
        await asyncio.sleep(0.1)


async def chat(server: Server, clients: int, turns: int) -> tuple[float, float]:
    """Returns the CPU for a run and the median wait. Each turn is the first of its thread."""
    maker = await server.connect()
    threads = [[await maker.new_thread() for _ in range(turns)] for _ in range(clients)]
    connections = [await server.connect() for _ in range(clients)]
    before = server.cpu_ms()
    waits = await asyncio.gather(*map(Connection.chat, connections, threads))
    return (server.cpu_ms() - before) / (clients * turns), statistics.median(waits[0])


async def measure(server: Server) -> dict[str, float]:
    cpu_alone, wait = await chat(server, 1, 20)
    cpu, _ = await chat(server, CLIENTS, 20)
    return {
        f"CPU for a run with {CLIENTS} clients, ms": cpu,
        "CPU for a run with one client, ms": cpu_alone,
        "First state with one client, ms": wait,
        "Memory, MB": server.memory_mb(),
    }


async def hold_streams(server: Server) -> dict[str, float]:
    """Each stream is of a run of its own, whose node waits. Those beyond the limit of concurrent runs are pending."""
    job = {"job": "a", "steps": 1, "delay_ms": 3_600_000}
    connections = []
    for _ in range(STREAMS):
        connection = await server.connect()
        connection.post("/runs/stream", {"assistant_id": "worker", "input": job, "stream_mode": ["values", "custom"]})
        await connection.reader.readuntil(b"event: metadata")
        connections.append(connection)
    await asyncio.sleep(15)
    before = server.cpu_ms()
    await asyncio.sleep(10)
    busy = (server.cpu_ms() - before) / 10_000
    memory = server.memory_mb()
    for connection in connections:
        await connection.reader.readuntil(b": heartbeat")
    return {f"Memory with {STREAMS:,} open streams, MB": memory, "Cores that they keep busy": busy}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", help="the binary serve-fixtures")
    parser.add_argument("reference", help="the script reference.sh")
    programs = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with tempfile.TemporaryDirectory() as folder:
        os.environ["REFERENCE_DIR"] = folder
        async with (
            started(programs.ours, f"{folder}/server.db") as durable,
            started(programs.ours, "memory:") as in_memory,
            started(programs.reference) as reference,
        ):
            rounds = [[await measure(server) for server in (durable, in_memory, reference)] for _ in range(ROUNDS)]
            print("| Figure | stategraph on SQLite | stategraph in memory | LangGraph in memory |\n|---|---|---|---|")
            for figure in rounds[0][0]:
                medians = [statistics.median(each[figure] for each in column) for column in zip(*rounds, strict=True)]
                print("|", figure, "|", " | ".join(f"{median:.3g}" for median in medians), "|")
            for figure, value in (await hold_streams(durable)).items():
                print(f"| {figure} | {value:.3g} | | |")


if __name__ == "__main__":
    asyncio.run(main())
