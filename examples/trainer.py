"""Plays one episode of the counter. Usage: trainer.py http://trainer:TOKEN@127.0.0.1:8000"""

import sys

from openenv.core import GenericEnvClient

with GenericEnvClient(sys.argv[1]).sync() as env:
    target = env.reset(seed=1).observation["target"]
    result = env.step({"tool_name": "add", "arguments": {"n": target}})
    print(result.reward, result.done)
