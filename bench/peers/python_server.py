"""The Python openenv server at its quickest: uvloop, the sans-I/O socket, async handlers, no compression or log."""

import os
import sys

import uvicorn
from fastmcp import FastMCP
from openenv.core.env_server import Environment, create_fastapi_app
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from openenv.core.env_server.types import Action, Observation, State


class Tools(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def __init__(self):
        mcp = FastMCP("echo")

        @mcp.tool
        async def echo_message(message: str) -> str:
            """Return the message."""
            return message

        super().__init__(mcp)

    def reset(self, **_):
        return Observation()

    async def reset_async(self, **_):
        return Observation()

    def _step_impl(self, action, **_):
        raise ValueError("Only tools")


class Say(Action):
    message: str


class Said(Observation):
    echoed: str = ""


class Typed(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def reset(self, **_):
        return Said()

    async def reset_async(self, **_):
        return Said()

    def step(self, action, **_):
        return Said(echoed=action.message)

    async def step_async(self, action, **_):
        return Said(echoed=action.message)


parts = {"tools": (Tools, CallToolAction, CallToolObservation), "typed": (Typed, Say, Said)}[sys.argv[1]]
uvicorn.run(
    create_fastapi_app(*parts, max_concurrent_envs=20000),
    host="127.0.0.1",
    port=int(os.environ["PORT"]),
    loop="uvloop",
    http="httptools",
    ws="websockets-sansio",
    ws_per_message_deflate=False,
    access_log=False,
    log_level="error",
)
