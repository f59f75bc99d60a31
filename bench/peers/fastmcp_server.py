"""FastMCP at its quickest: uvloop, lasting sessions, JSON replies, no output schema and no log."""

import os

import uvicorn
from fastmcp import FastMCP

mcp = FastMCP("echo")


@mcp.tool(output_schema=None)
async def echo_message(message: str) -> str:
    """Return the message."""
    return message


uvicorn.run(
    mcp.http_app(path="/mcp", json_response=True),
    host="127.0.0.1",
    port=int(os.environ["PORT"]),
    loop="uvloop",
    http="httptools",
    timeout_keep_alive=75,
    access_log=False,
    log_level="error",
)
