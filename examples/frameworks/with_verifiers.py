"""python with_verifiers.py URL MODEL MODEL_URL: verifiers 0.4 plays tasks 0 and 1, through its own OpenEnv taskset.

The server's token is read from OPENENV_INFRA_TOKEN, and the model's key from OPENAI_API_KEY.
"""

import asyncio
import os
import sys
from functools import partial

from openenv.core import env_client
from verifiers.v1.cli.eval.runner import run_eval
from verifiers.v1.configs.cli.eval import EvalConfig

MAX_TURNS = 3

url, model, model_url = sys.argv[1:]
# verifiers copies the URL into every trace, and uploads traces by default. It takes no headers, so they are added here.
if "@" in url:
    sys.exit("Keep the token out of the URL, which verifiers copies into its traces. Set OPENENV_INFRA_TOKEN.")
headers = {"Authorization": f"Bearer {os.environ['OPENENV_INFRA_TOKEN']}"}
env_client.ws_connect = partial(env_client.ws_connect, additional_headers=headers)

# verifiers never sends `finish`, so the server must end the episode. It also shows the policy the whole observation.
options = {"max_steps": MAX_TURNS, "observation_metadata": False, "labels": {"run": "verifiers"}}
resets = [{"index": index, "seed": index, **options} for index in range(2)]
config = EvalConfig(
    env={
        "taskset": {"id": "openenv", "base_url": url, "resets": resets},
        "player": {"harness": {"id": "null"}, "runtime": {"type": "subprocess"}, "max_turns": MAX_TURNS},
    },
    model=model,
    client={"type": "eval", "base_url": model_url, "api_key_var": "OPENAI_API_KEY"},
    rich=None,
    push=False,
)
rewards = [episode.traces[0].reward for episode in asyncio.run(run_eval(config)) if episode.ok]
print(sum(rewards) / len(rewards) if rewards else None)
