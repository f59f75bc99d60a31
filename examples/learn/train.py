"""Teaches a small model the task in operations.ts with GRPO, on a CPU. See docs/training.md.

Run it by `npm run learn`. It starts the server, scores a held-out split, trains, scores it again and compares the two.
"""

import argparse
import os
import random
import re
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import torch
from datasets import Dataset
from openenv.core import GenericEnvClient, SyncEnvClient
from policy import Policy
from transformers import TrainerState, set_seed
from trl import GRPOConfig, GRPOTrainer

HERE = Path(__file__).resolve().parent
CLI = ["node", str(HERE.parents[1] / "dist/cli/main.js")]
GENERATIONS = 4
TEST_SAMPLES = 8


@contextmanager
def serving() -> Iterator[str]:
    """Gives the URL of a server of our own. It records to OPENENV_STORE, or to the default store."""
    token = secrets.token_hex(16)
    settings = {**os.environ, "HOST": "127.0.0.1", "PORT": "0", "OPENENV_INFRA_TOKEN": token}
    command = [*CLI, "serve", str(HERE / "operations.ts")]
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as server:
        try:
            matches = (re.search(r"listening +http://(\S+)", line) for line in server.stdout or [])
            found = next(filter(None, matches), None)
            if not found:
                raise SystemExit("The server did not start. Has `npm ci` been run?")
            yield f"http://trainer:{token}@{found[1]}"
        finally:
            server.terminate()


def prompts_of(url: str, split: str) -> list[str]:
    reply = httpx.post(f"{url}/operations/tasks", json={"split": split}, trust_env=False).raise_for_status()
    return [f"{task['question']} To solve it, we need to" for task in reply.json()["tasks"]]


def play(env: SyncEnvClient, split: str, index: int, word: str, **labels: str) -> float:
    env.reset(split=split, index=index, seed=index, labels=labels)
    return env.step({"tool_name": "answer", "arguments": {"operation": word}}).reward


def evaluate(env: SyncEnvClient, policy: Policy, split: str, prompts: list[str], run: str) -> None:
    rewards = [
        play(env, split, index, word, run=run, group=str(index))
        for index, words in enumerate(policy.sample(prompts, TEST_SAMPLES))
        for word in words
    ]
    print(f"{run}: mean {split} reward {sum(rewards) / len(rewards):.3f}", flush=True)


def train(env: SyncEnvClient, policy: Policy, prompts: list[str], run: str, args: argparse.Namespace) -> None:
    shuffler = random.Random(args.seed)

    def reward(completions: list[str], index: list[int], trainer_state: TrainerState, **_: object) -> list[float]:
        rewards = [
            play(env, "train", task, word.strip(), run=run, group=f"{trainer_state.global_step}.{row // GENERATIONS}")
            for row, (task, word) in enumerate(zip(index, completions, strict=True))
        ]
        if args.shuffle_rewards:
            shuffler.shuffle(rewards)
        return rewards

    with TemporaryDirectory() as folder:
        config = GRPOConfig(
            output_dir=folder,
            seed=args.seed,
            max_steps=args.steps,
            per_device_train_batch_size=16,
            num_generations=GENERATIONS,
            learning_rate=args.learning_rate,
            beta=0,
            max_completion_length=1,
            generation_kwargs={"sequence_bias": policy.sequence_bias},
            disable_dropout=True,
            use_cpu=True,
            bf16=False,
            activation_checkpointing=False,
            logging_steps=10,
            save_strategy="no",
            report_to="none",
        )
        dataset = Dataset.from_dict({"prompt": prompts, "index": list(range(len(prompts)))})
        GRPOTrainer(policy.model, reward, config, dataset, processing_class=policy.tokenizer).train()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--learning-rate", type=float, default=5e-5)
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="tune on validation")
    parser.add_argument("--shuffle-rewards", action="store_true", help="a control, which should learn nothing")
    parser.add_argument("--run", default=time.strftime("learn-%Y%m%d-%H%M%S"), help="what the runs' names start with")
    args = parser.parse_args()

    torch.set_num_threads(1)
    set_seed(args.seed)
    policy = Policy(args.model)
    before, during, after = (f"{args.run}-{phase}" for phase in ("before", "train", "after"))

    with serving() as url, GenericEnvClient(url).sync() as env:
        held_out = prompts_of(url, args.split)
        evaluate(env, policy, args.split, held_out, before)
        train(env, policy, prompts_of(url, "train"), during, args)
        evaluate(env, policy, args.split, held_out, after)
    raise SystemExit(subprocess.run([*CLI, "compare", before, after, "--by", "answer"], check=False).returncode)


if __name__ == "__main__":
    main()
