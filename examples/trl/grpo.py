"""Trains a model on a served environment, such as retail. Usage: grpo.py URL MODEL [GRPOConfig's flags]"""

import sys

from openenv_nest import Environment
from trl import GRPOConfig, GRPOTrainer, TrlParser

url, model, *flags = sys.argv[1:]
parser = TrlParser(GRPOConfig)
# This limits a whole episode, with its tool results. TRL's default of 512 tokens ends most after a call or two.
parser.set_defaults_with_config(max_completion_length=8192)
(config,) = parser.parse_args_and_config(flags)
env = Environment(url, run=config.run_name)
trainer = GRPOTrainer(
    model,
    reward_funcs=[env.cut_counter(config)],
    args=config,
    train_dataset=env.dataset(),
    environment_factory=env.factory,
)
trainer.train()
print(f"Rollouts cut short: {env.cut_rollouts}")
