"""A dataset and an `environment_factory` for TRL's `GRPOTrainer`, from the URL of an openenv-nest server."""

from ._environment import Environment
from ._rollout import Rollout, unless_broken

__all__ = ["Environment", "Rollout", "unless_broken"]
