"""Trains a model on examples/counter.ts with TRL's GRPOTrainer, through the stock Python client.

pip install trl torch jmespath openenv
python grpo.py http://trainer:TOKEN@127.0.0.1:8000 --model Qwen/Qwen3-0.6B
"""

import argparse
import json

from datasets import Dataset
from openenv.core import GenericEnvClient
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template, supports_tool_calling

parser = argparse.ArgumentParser()
parser.add_argument("url")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--steps", type=int, default=2)
parser.add_argument("--cpu", action="store_true")
args = parser.parse_args()
clients = []


class Counter:
    """TRL makes one for each rollout of a batch, and offers the model its public methods as tools."""

    def __init__(self):
        self._env = GenericEnvClient(args.url).sync()
        clients.append(self._env)

    def reset(self, seed, **_):
        # The rollouts of one group share a seed, and so a target.
        self._last = self._env.reset(seed=seed)
        return json.dumps({"target": self._last.observation["target"]})

    def add(self, n: int) -> str:
        """Add n to the total.

        Args:
            n: The number to add.
        """
        if self._last.done:
            return "The episode is over."
        self._last = self._env.step({"tool_name": "add", "arguments": {"n": n}})
        error, result = self._last.observation["error"], self._last.observation["result"]
        return f"Error: {error['message']}" if error else result["content"][0]["text"]

    def get_reward(self):
        if not self._last.done:
            self._env.step({"type": "finish"})
        return float(self._env.state()["episode"]["total_reward"])


tokenizer = AutoTokenizer.from_pretrained(args.model)
if not supports_tool_calling(tokenizer):
    # SmolLM2's template has no tools. Qwen's has, and uses the same ChatML tokens.
    tokenizer.chat_template = qwen2_5_chat_template

prompt = [{"role": "user", "content": "Use the add tool to bring the total from 0 to the target. "}]
trainer = GRPOTrainer(
    model=args.model,
    processing_class=tokenizer,
    environment_factory=Counter,
    train_dataset=Dataset.from_list([{"prompt": prompt, "seed": seed} for seed in range(1000)]),
    args=GRPOConfig(
        output_dir="counter-grpo",
        max_steps=args.steps,
        num_generations=4,
        per_device_train_batch_size=4,
        max_completion_length=64,
        logging_steps=1,
        use_cpu=args.cpu,
        bf16=not args.cpu,
        report_to="none",
    ),
)
try:
    trainer.train()
finally:
    for client in clients:
        client.close()
