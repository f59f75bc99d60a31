"""python with_openai_agents.py URL: the OpenAI Agents SDK plays task 0, with the server's own model."""

import asyncio
import json
import sys
from contextlib import suppress

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from agents.exceptions import MaxTurnsExceeded, ModelBehaviorError
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI
from openenv_nest import Environment


async def play(episode):
    params = {"url": episode.mcp_url, "headers": {"Authorization": f"Bearer {episode.token}"}}
    model = OpenAIChatCompletionsModel("policy", AsyncOpenAI(base_url=episode.model_url, api_key=episode.token))
    # The SDK's default of 5 s would cancel a slow tool, which ends the episode.
    async with MCPServerStreamableHttp(params, client_session_timeout_seconds=120) as tools:
        agent = Agent(name="policy", model=model, mcp_servers=[tools])
        # These two are the policy's own doing, so the episode must still be scored.
        with suppress(MaxTurnsExceeded, ModelBehaviorError):
            await Runner.run(agent, json.dumps(episode.observation))


set_tracing_disabled(True)
env = Environment(sys.argv[1], run="openai-agents")
with env.episode(index=0, seed=0) as episode:
    asyncio.run(play(episode))
    print(episode.finish())
