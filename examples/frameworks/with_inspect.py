"""python with_inspect.py URL MODEL: Inspect AI plays tasks 0 and 1. MODEL is Inspect's name, such as openai/gpt-5."""

import json
import math
import sys
from contextlib import suppress

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import mcp_connection, mcp_server_http
from inspect_ai.util import LimitExceededError
from openenv_nest import Environment

url, model = sys.argv[1:]
env = Environment(url, run="inspect")


@solver
def play():
    async def solve(state, generate):
        with env.episode(index=state.metadata["index"], seed=state.epoch) as episode:
            state.user_prompt.text = json.dumps(episode.observation)
            server = mcp_server_http(url=episode.mcp_url, authorization=episode.token, timeout=120)
            async with mcp_connection(server):
                state.tools = await server.tools()
                # Reaching a limit is the policy's own doing, so the episode must still be scored.
                with suppress(LimitExceededError):
                    await generate(state)
            state.store.set("reward", episode.finish())
        return state

    return solve


@scorer(metrics=[mean()])
def reward():
    async def score(state, target):
        total = state.store.get("reward")
        # Inspect leaves a NaN out of its mean.
        return Score(value=math.nan if total is None else total)

    return score


samples = [Sample(input="The first observation goes here.", metadata={"index": index}) for index in range(2)]
(log,) = eval(Task(samples, solver=play(), scorer=reward(), message_limit=40), model=model, fail_on_error=False)
print(log.results.scores[0].metrics["mean"].value)
