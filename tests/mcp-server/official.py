"""A server on the official MCP SDK. With the argument `http` it prints its origin; otherwise it serves on stdio."""

import asyncio
import socket
import struct
import sys
import zlib
from dataclasses import dataclass
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import BlobResourceContents, CallToolResult, EmbeddedResource, TextContent, ToolAnnotations
from pydantic import Field

server = MCPServer("shop", instructions="A shop.", log_level="CRITICAL")
events = {"started": asyncio.Event(), "cancelled": asyncio.Event()}


@dataclass
class Quote:
    item: str
    total: int


@server.tool(name="shop.price", annotations=ToolAnnotations(read_only_hint=True))
def price(item: str, pieces: int) -> Quote:
    """The price of some pieces."""
    return Quote(item, 4 * pieces)


def png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@server.tool()
def picture(height: int) -> Image:
    """Shows the shop at night, one pixel wide."""
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 1, height, 8, 0, 0, 0, 0))
    pixels = png_chunk(b"IDAT", zlib.compress(bytes(2 * height)))
    return Image(data=b"\x89PNG\r\n\x1a\n" + header + pixels + png_chunk(b"IEND", b""), format="png")


@server.tool()
def bill() -> EmbeddedResource:
    """Gives a PDF."""
    pdf = BlobResourceContents(uri="file:///bills/may.pdf", mime_type="application/pdf", blob="JVBERi0xLjcK")
    return EmbeddedResource(resource=pdf)


@server.tool()
def quotes() -> list[Quote]:
    """Gives a list, which the SDK writes as one text for each item."""
    return [Quote("tea", 4), Quote("milk", 2)]


@server.tool()
def search() -> CallToolResult:
    """Gives a summary as text, and the data only as structured content."""
    return CallToolResult(content=[TextContent(text="Found 2 orders.")], structured_content={"ids": [4, 7]})


@server.tool()
def stock(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Over HTTP, wants its argument in a header too."""
    return f"in stock in {region}"


@server.tool()
async def count(seconds: int, context: Context) -> str:
    """Reports progress ten times a second."""
    for step in range(10 * seconds):
        await context.report_progress(step)
        await asyncio.sleep(0.1)
    return "counted"


@server.tool()
def order() -> str:
    """Always fails."""
    raise ToolError("out of stock")


@server.tool()
async def hang() -> None:
    """Runs until it is cancelled."""
    events["started"].set()
    try:
        await asyncio.Event().wait()
    finally:
        events["cancelled"].set()


@server.tool()
async def wait_for(event: str) -> str:
    """Returns once `hang` has got that far."""
    await events[event].wait()
    return event


def serve_http() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run(sockets=[listener])


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        serve_http()
    else:
        server.run()
