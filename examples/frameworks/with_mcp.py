"""python with_mcp.py URL: a plain MCP client stands in for an agent, and plays one episode of the counter."""

import asyncio
import sys

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from openenv_nest import Environment


async def agent(url, token, observation):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        await session.call_tool("add", {"n": observation["target"]})


env = Environment(sys.argv[1], run="my-agent")
with env.episode(seed=0) as episode:
    asyncio.run(agent(episode.mcp_url, episode.token, episode.observation))
    print(episode.finish())
