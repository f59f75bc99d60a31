"""Trains a model on a served environment, such as retail. Usage: grpo.py URL MODEL [GRPOConfig's flags]"""

import sys

from openenv_nest import Environment
from trl import GRPOConfig, GRPOTrainer, TrlParser

url, model, *flags = sys.argv[1:]
(config,) = TrlParser(GRPOConfig).parse_args_and_config(flags)
env = Environment(url, run=config.run_name)
trainer = GRPOTrainer(model, args=config, train_dataset=env.dataset(), environment_factory=env.factory)
trainer.train()
