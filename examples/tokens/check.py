"""Checks that the `tokens` export holds what a model sampled, by computing its log-probabilities again.

pip install torch 'transformers<5.40' openenv
npm run build && python examples/tokens/check.py
"""

import argparse
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import torch
from endpoint import endpoint
from openenv.core.harness.training import TrainingTrace
from transformers import AutoModelForCausalLM, AutoTokenizer

MAIN = Path(__file__).resolve().parents[2] / "dist/main.js"
TOKEN = secrets.token_hex(16)
QUESTIONS = ["Name three rivers.", "Which is the longest?", "Say that in French, with a 😀.", "Write it as JSON."]
# Each dialect's path, and its names for the messages and for the limit.
DIALECTS = [
    ("chat/completions", "messages", "max_tokens"),
    ("responses", "input", "max_output_tokens"),
    ("messages", "messages", "max_tokens"),
]


@contextmanager
def server(model_url, name):
    variables = {key: value for key, value in os.environ.items() if not key.startswith("OPENENV_")} | {
        "HOST": "127.0.0.1",
        "PORT": "0",
        "OPENENV_ENVIRONMENT": "echo",
        "OPENENV_INFRA_TOKEN": TOKEN,
        "OPENENV_LOG_LEVEL": "warn",
        "OPENENV_MODEL_URL": model_url,
        "OPENENV_MODEL": name,
        "OPENENV_MODEL_CAPTURE": "tokens",
    }
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(["node", MAIN], cwd=folder, env=variables, stdout=subprocess.PIPE, text=True) as child:
            try:
                urls = (found[1] for line in child.stdout if (found := re.search(r"listening +(\S+)", line)))
                yield next(urls, None) or sys.exit("The server did not start.")
            finally:
                child.terminate()


def ask(url, body=None, token=TOKEN):
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    with urlopen(Request(url, None if body is None else json.dumps(body).encode(), headers)) as response:
        return response.read().decode()


def play(url, path, messages_name, limit_name):
    """One episode: a conversation through the gateway, in which every other answer is streamed."""
    record = json.loads(ask(f"{url}/reset", {}))["metadata"]["trajectory_id"]
    token = json.loads(ask(f"{url}/state"))["episode"]["agent_token"]
    messages = []
    for turn, question in enumerate(QUESTIONS):
        messages.append({"role": "user", "content": question})
        ask(
            f"{url}/v1/{path}",
            {"model": "any", messages_name: messages, limit_name: 32, "stream": turn % 2 == 1},
            token,
        )
        answer = json.loads(ask(f"{url}/trajectories/{record}"))["model_calls"][-1]["response"]["message"]
        messages.append({"role": "assistant", "content": answer["content"] or ""})
    ask(f"{url}/step", {"action": {"type": "finish"}})


@torch.inference_mode()
def differences(model, turn):
    """As a trainer computes them: in one pass over the ids, at the places that the mask names."""
    ids = torch.tensor(turn.prompt_token_ids + turn.completion_token_ids)
    logps = model(ids[None]).logits[0, :-1].log_softmax(-1).gather(1, ids[1:, None])[:, 0]
    return (logps[torch.tensor(turn.loss_mask[1:]).bool()] - torch.tensor(turn.per_token_logps)).abs()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    name = parser.parse_args().model
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    engine = endpoint(model, AutoTokenizer.from_pretrained(name))
    threading.Thread(target=engine.serve_forever, daemon=True).start()

    with server(f"http://127.0.0.1:{engine.server_port}/v1", name) as url:
        for dialect in DIALECTS:
            play(url, *dialect)
        lines = ask(f"{url}/trajectories/export?format=tokens").split("\n")[:-1]

    turns = [turn for line in lines for turn in TrainingTrace.model_validate(json.loads(line)["trace"]).turns]
    found = torch.cat([differences(model, turn) for turn in turns])
    print(f"{len(turns)} calls, {len(found)} sampled tokens: the largest difference is {found.max():.6f}")
    sys.exit(0 if len(turns) == len(DIALECTS) * len(QUESTIONS) and found.max() < 0.001 else 1)


if __name__ == "__main__":
    main()
