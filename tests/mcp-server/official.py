"""A server on the official MCP SDK. With the argument `http` it prints its origin; otherwise it serves on stdio."""

import asyncio
import socket
import sys
from dataclasses import dataclass

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop", instructions="A shop.", log_level="CRITICAL")
events = {"started": asyncio.Event(), "cancelled": asyncio.Event()}


@dataclass
class Quote:
    item: str
    total: int


@server.tool(name="shop.price")
def price(item: str, pieces: int) -> Quote:
    """The price of some pieces."""
    return Quote(item, 4 * pieces)


@server.tool()
def picture() -> Image:
    """Shows the shop."""
    return Image(data=b"PNG", format="png")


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
