"""What Python callers do, with unmodified packages.

Usage: cases.py NAME ARGS..., or each such list as a line of JSON on stdin. It prints what happened as JSON.
"""

import asyncio
import inspect
import io
import json
import runpy
import sys
import traceback
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).parents[2] / "python/src"))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def with_password(url, token):
    return url.replace("//", f"//trainer:{token}@")


def call(name, **arguments):
    return {"type": "call_tool", "tool_name": name, "arguments": arguments}


def plain(result):
    return {"observation": result.observation, "reward": result.reward, "done": result.done}


async def failure(awaitable):
    try:
        await awaitable
    except Exception as error:
        return str(error)


async def generic_async(url, token):
    from openenv.core import GenericEnvClient

    async with GenericEnvClient(url, headers=bearer(token)) as env:
        first = await env.reset(seed=2**64 - 1)
        listed = await env.step({"type": "list_tools"})
        added = await env.step(call("add", n=200))
        state = await env.state()
        return {
            "first": plain(first),
            "tools": [tool["name"] for tool in listed.observation["tools"]],
            "added": plain(added),
            "state": state,
            "exact_seed": state["episode"]["seed"] == 2**64 - 1,
            "nan": await failure(env.step(call("add", n=float("nan")))),
        }


def generic_sync(url, token):
    from openenv.core import GenericEnvClient

    with GenericEnvClient(with_password(url, token)).sync() as env:
        target = env.reset(seed=1).observation.get("target", 5)
        return {"target": target, "added": plain(env.step(call("add", n=target))), "state": env.state()}


async def refused(url):
    from openenv.core import GenericEnvClient

    return await failure(GenericEnvClient(url).connect())


async def connect4(url, token):
    from openenv.core import EnvClient
    from openenv.core.client_types import StepResult
    from openenv.core.env_server.types import Action, Observation, State

    class Drop(Action):
        column: int

    class Board(Observation):
        board: list[list[int]]
        legal_actions: list[int]

    class Connect4(EnvClient[Drop, Board, State]):
        def _step_payload(self, action):
            return action.model_dump()

        def _parse_result(self, payload):
            return StepResult(Board(**payload["observation"]), payload["reward"], payload["done"])

        def _parse_state(self, payload):
            return State(**payload)

    async with Connect4(url, headers=bearer(token)) as env:
        result, moves = await env.reset(seed=7), 0
        while not result.done:
            result = await env.step(Drop(column=result.observation.legal_actions[0]))
            moves += 1
        return {"moves": moves, "reward": result.reward, "state": (await env.state()).model_dump()}


async def tool_client(url, token):
    from openenv.core.mcp_client import MCPToolClient

    async with MCPToolClient(with_password(url, token)) as env:
        first = await env.reset(seed=1)
        return {
            "first": first.observation.metadata,
            "tools": [tool.name for tool in await env.list_tools()],
            "totals": [await env.call_tool("add", n=0), await env.call_tool("add", n=0)],
            "refusal": await failure(env.call_tool("add", n=-1)),
            "steps": (await env.state()).step_count,
        }


async def tool_clients_keep_state(url, token, size):
    """Several at once, so that they land on different replicas."""
    from openenv.core.mcp_client import MCPToolClient

    async def one(attach):
        env = MCPToolClient(url, headers=bearer(token))
        if attach:
            await env.connect()
        totals = [await env.call_tool("add", n=1)]
        await env.call_tool("big", size=1, padding="x" * int(size))
        totals.append(await env.call_tool("add", n=2))
        await env.close()
        return totals

    return await asyncio.gather(*(one(attach) for attach in [True, False] * 3))


async def second_client(url, token):
    from openenv.core import GenericEnvClient

    async with GenericEnvClient(url, headers=bearer(token)) as first:
        await first.reset()
        async with GenericEnvClient(url, headers=bearer(token)) as second:
            await asyncio.sleep(0.3)
            return await failure(second.reset())


async def fork(url, token):
    from openenv.core import GenericEnvClient

    async with GenericEnvClient(url, headers=bearer(token)) as env:
        target = (await env.reset(seed=1)).observation["target"]
        await env.step(call("add", n=1))
        await env.step(call("add", n=1000))
        source = (await env.state())["episode"]["trajectory_id"]
        resumed = await env.reset(fork_from=source, fork_step=1)
        return {"resumed": plain(resumed), "last": plain(await env.step(call("add", n=target - 1)))}


async def trainer(url, token):
    """Prints the episode's token, waits for a line, and then reads the outcome."""
    from openenv.core import GenericEnvClient

    async with GenericEnvClient(url, headers=bearer(token)) as env:
        await env.reset(seed=1)
        print((await env.state())["episode"]["agent_token"], flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        return await env.state()


async def mcp_agent(url, token):
    import httpx
    from mcp import ClientSession
    from mcp.client.streamable_http import streamable_http_client

    async with httpx.AsyncClient(headers=bearer(token)) as http:
        async with streamable_http_client(f"{url}/mcp", http_client=http) as (read, write, _):
            async with ClientSession(read, write) as session:
                await session.initialize()
                hint = await session.call_tool("hint", {})
                added = await session.call_tool("add", {"n": int(hint.content[0].text)})
                return added.content[0].text


def script(*argv):
    """Gives what a script prints. It runs here, where its packages are already imported."""
    with patch.object(sys, "argv", list(argv)), redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(argv[0], run_name="__main__")
    return printed.getvalue()


def load_dataset(path):
    import datasets

    datasets.disable_progress_bars()
    # Small chunks, so that later rows must fit the types of the first, as in a large file.
    rows = datasets.load_dataset("json", data_files=path, split="train", cache_dir="cache", chunksize=1 << 14)
    return rows.to_list()


def save_tasks(folder):
    """The same tasks, as `datasets` and pandas save them."""
    import datetime

    import datasets

    datasets.disable_progress_bars()
    rows = datasets.Dataset.from_list(
        [
            {"Zip": "02134", "id": 2**63 - 1, "price": 0.3, "tags": ["a b", "it's"], "day": datetime.date(2026, 1, 2)},
            {"Zip": "é😀", "id": 7, "price": None, "tags": [], "day": datetime.date(1969, 12, 31)},
        ]
    )
    rows.to_parquet(f"{folder}/datasets.parquet")
    rows.to_csv(f"{folder}/datasets.csv")
    frame = rows.to_pandas()
    frame.to_csv(f"{folder}/pandas.tsv", sep="\t")
    for compression in ["zstd", "gzip", "brotli", "lz4"]:
        frame.to_parquet(f"{folder}/{compression}.PARQUET", compression=compression, index=True)


def training_traces(path):
    from openenv.core.harness.training import TrainingTrace

    with open(path, encoding="utf-8") as lines:
        return [TrainingTrace.model_validate(json.loads(line)["trace"]).model_dump() for line in lines]


def fragile_rewards(url, token, run, trainer):
    """Gives the reward and the error of each task of the fixture `fragile`, as our own package reports them."""
    import httpx
    from openenv_nest import Broken, Environment

    env = Environment(url, token=token, run=run, reconnect_timeout_s=0)

    def agent(index):
        try:
            with env.episode(split="test", index=index) as episode, httpx.Client(trust_env=False) as http:
                http.headers.update(bearer(episode.token))
                messages = [{"role": "user", "content": json.dumps(episode.observation)}]
                if http.post(f"{episode.model_url}/chat/completions", json={"messages": messages}).is_success:
                    with suppress(httpx.TransportError):
                        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "talk"}}
                        http.post(episode.mcp_url, json=request)
                return episode.finish(), episode.error
        except Broken as fault:
            return None, str(fault)

    def trl(index):
        rollout = env.factory()
        rollout.reset(seed=0, split="test", index=index)
        rollout.tool_00000()
        return rollout.get_reward(), rollout.error

    outcomes = [{"agent": agent, "trl": trl}[trainer](index) for index in (0, 1)]
    assert not {"datasets", "trl"} & set(sys.modules)
    return outcomes


def solved_batch(url, token, size, calls):
    """Plays task 0 in a batch, in TRL's order, and gives each rollout's reward and error."""
    from openenv_nest import Environment

    env = Environment(url, token=token)
    rollouts = [env.factory() for _ in range(size)]
    for seed, rollout in enumerate(rollouts):
        rollout.reset(seed=seed, split="train", index=0)
    for each in calls:
        for rollout in rollouts:
            tools = {tool.__name__: tool for name, tool in vars(rollout).items() if name.startswith("tool_")}
            tools[each["tool_name"]](**each.get("arguments", {}))
    return [(rollout.get_reward(), rollout.error) for rollout in rollouts]


def report(name, *args):
    try:
        outcome = globals()[name](*args)
        reply = {"value": asyncio.run(outcome) if inspect.iscoroutine(outcome) else outcome}
    except Exception:
        reply = {"error": traceback.format_exc()}
    print(json.dumps(reply, default=str), flush=True)


if __name__ == "__main__":
    for case in [sys.argv[1:]] if sys.argv[1:] else map(json.loads, sys.stdin):
        report(*case)
