"""Episodes of an openenv-nest server for any agent, and a dataset and an `environment_factory` for TRL."""

from ._agent_episode import AgentEpisode
from ._environment import Environment
from ._episode import Broken
from ._rollout import Rollout, unless_broken

__all__ = ["AgentEpisode", "Broken", "Environment", "Rollout", "unless_broken"]
