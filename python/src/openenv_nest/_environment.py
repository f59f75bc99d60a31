"""A served environment, as a trainer sees it."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import quote

from ._agent_episode import AgentEpisode, OpenEpisodes
from ._capacity import Capacity
from ._cuts import CompletionLimit, cut_counter
from ._episode import Episode
from ._rollout import Rollout, Training, rollout_class
from ._server import Server, log
from ._socket import Socket

if TYPE_CHECKING:
    from datasets import Dataset

_ROWS_WITHOUT_TASKS = 1000
_SET_BY_ROWS = {"seed", "split", "index", "episode_id", "fork_from", "fork_step", "attempt_of"}


class Environment:
    """Gives any agent its episodes, and `GRPOTrainer` its `train_dataset` and `environment_factory`.

    Args:
        url: The server's, in simulation. A password in it is taken as the token.
        run: The label of every episode, for `/runs` and `compare`. By default, the environment's name and the time.
        labels: More labels for every episode.
        token: The infrastructure token.
        headers: Sent with every request.
        images: Whether the model is given a tool's images, rather than the text `[image]`.
        reconnect_timeout_s: How long to wait for a server that is down or full.
        capacity: How many episodes can be open at once. By default, what one server says of itself.
    """

    def __init__(
        self,
        url: str,
        *,
        run: str | None = None,
        labels: Mapping[str, str] | None = None,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        images: bool = False,
        reconnect_timeout_s: float = 120,
        capacity: int | None = None,
    ) -> None:
        if taken := {"run", "group"} & set(labels or {}):
            raise ValueError(f"labels can't have {' or '.join(sorted(taken))}: give run=, and groups name themselves.")
        # A wrong URL should fail at once.
        self._server = server = Server(url, token, headers or {}, patience_s=0)
        metadata, listing = server.ask("/metadata"), server.ask("/tools")
        if listing["mode"] != "simulation":
            raise ValueError(f"{server.url} is in production, which has no rewards.")
        if metadata.get("harness"):
            raise ValueError(
                f"{metadata['name']} has a harness, which calls the model itself. No other agent can play it."
            )
        self.name: str = metadata["name"]
        self.run: str = f"{self.name}-{time.strftime('%Y%m%d-%H%M%S')}" if run is None else run
        tools = [
            {"name": tool["name"], "description": tool["description"], "parameters": tool["input_schema"]}
            for tool in listing["tools"]
            if "simulation" in tool["modes"]
        ]
        schemas = server.ask("/schema")
        is_typed = not tools
        if is_typed:
            tools = [{"name": "step", "description": "Take an action.", "parameters": schemas["action"]}]
        server.patience_s = reconnect_timeout_s

        # A step takes at most its tool's deadline, and then the default one to be scored. The store may add 30 s.
        timeouts = metadata["timeouts"]
        reply_s = max([timeouts["step_s"], *timeouts["tools"].values()]) + timeouts["step_s"] + 40
        common: dict[str, str] | None = {**(labels or {}), "run": self.run}
        if "labels" in schemas["reset"]["properties"]:
            log.warning("%s has its own reset option `labels`, so its episodes belong to no run.", self.name)
            common = None
        room = Capacity(server, metadata, capacity)
        self._training = Training(server, partial(Socket, server, reply_s), tools, is_typed, images, common, room)
        self._agents = OpenEpisodes(room)
        self._rollout = rollout_class(self.name, len(tools))

    def episode(
        self,
        *,
        split: str | None = None,
        index: int | None = None,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
        group: str | None = None,
    ) -> AgentEpisode:
        """Gives one episode, for a `with` block in which an agent of your own plays it.

        Args:
            split: By default, the first.
            index: The task. By default, the seed picks one.
            seed: By default, the server draws one.
            options: More reset options, such as `max_steps` or the environment's own.
            group: The label of the rollouts that are compared with each other.
        """
        training = self._training
        chosen = {"split": split, "index": index, "seed": seed}
        reset = self._own(options) | {name: value for name, value in chosen.items() if value is not None}
        labels = training.labels and training.labels | ({} if group is None else {"group": group})
        return AgentEpisode(self._server, Episode(self._server, training.connect, reset, labels), self._agents)

    def dataset(
        self,
        split: str | None = None,
        *,
        size: int | None = None,
        seed: int = 0,
        system: str | None = None,
        options: Mapping[str, Any] | None = None,
        run: str | None = None,
    ) -> "Dataset":
        """Gives a row for each task. The first observation becomes its user's message when it is played.

        Args:
            split: By default, the first.
            size: How many rows. Past the last task they start over, with new seeds. With no tasks it is 1,000.
            seed: That of the first row. Each later row has the next.
            system: A system prompt.
            options: The environment's own reset options.
            run: Replaces the run for these rows, such as those of an `eval_dataset`.
        """
        # Here, since it takes seconds to import, and `episode` has no use for it.
        from datasets import Dataset

        options = self._own(options)
        split, tasks = self._tasks(split)
        size = (tasks or _ROWS_WITHOUT_TASKS) if size is None else size
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}.")
        if not 0 <= seed <= 2**63 - size:
            raise ValueError(f"Seeds in a dataset go from 0 to 2^63 - 1, so seed can't be {seed}.")
        opening = [] if system is None else [{"role": "system", "content": system}]
        columns: dict[str, list[Any]] = {
            "prompt": [[*opening, {"role": "user", "content": ""}]] * size,
            "seed": list(range(seed, seed + size)),
        }
        if tasks:
            columns |= {"split": [split] * size, "index": [row % tasks for row in range(size)]}
        if run is not None:
            columns["run"] = [run] * size
        if options:
            # As text, since Arrow would change the types of what it holds.
            columns["options"] = [json.dumps(options, allow_nan=False)] * size
        return Dataset.from_dict(columns)

    def factory(self) -> Rollout:
        """Pass this method itself as `environment_factory`."""
        return self._rollout(self._training)

    def cut_counter(self, config: CompletionLimit) -> Callable[..., Sequence[float | None]]:
        """Gives a function for `reward_funcs` that counts and logs the rollouts that TRL cut short. It adds no reward.

        Args:
            config: The trainer's `GRPOConfig`.
        """
        return cut_counter(self._training, config)

    @property
    def cut_rollouts(self) -> int:
        """How many rollouts `cut_counter` has counted in this process."""
        return self._training.cut_rollouts

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "An Environment can't be pickled, since its rollouts count their batches together in one process. "
            "So it works with GRPOTrainer, and not with AsyncGRPOTrainer."
        )

    def close(self) -> None:
        """Abandons the episodes that an interrupted trainer left open. Scoring closes all others."""
        self._training.abandon()

    def _own(self, options: Mapping[str, Any] | None) -> dict[str, Any]:
        reserved = _SET_BY_ROWS | ({"labels"} if self._training.labels else set())
        if taken := reserved & set(options or {}):
            raise ValueError(f"options is for the environment's own options, not {' or '.join(sorted(taken))}.")
        return dict(options or {})

    def _tasks(self, split: str | None) -> tuple[str | None, int]:
        path = f"/{quote(self.name, safe='')}"
        splits = [each["name"] for each in self._server.ask(f"{path}/splits") or []]
        if split is not None and split not in splits:
            raise ValueError(f"{self.name} has no split {split!r}. It has {', '.join(splits) or 'no tasks'}.")
        if not splits:
            return None, 0
        split = splits[0] if split is None else split
        return split, self._server.ask(f"{path}/num_tasks", {"split": split})["num_tasks"]
