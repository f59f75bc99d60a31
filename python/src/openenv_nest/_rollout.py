"""An episode in the shape that TRL asks of an environment."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakSet

from ._capacity import Capacity
from ._content import Content, error_text, observation_text, tool_content
from ._episode import Broken, Episode
from ._server import Fields, Server, Unavailable, log
from ._socket import Refusal, Socket

RewardFunction = TypeVar("RewardFunction", bound=Callable[..., Any])

_OVER = "The episode has ended."
_MAX_FRUITLESS_BATCHES = 10


@dataclass
class Training:
    """What the rollouts of one `Environment` share."""

    server: Server
    connect: Callable[[], Socket]
    tools: list[Fields]
    is_typed: bool
    images: bool
    # None where the class has taken that name for a reset option of its own.
    labels: dict[str, str] | None
    capacity: Capacity
    unused: WeakSet["Rollout"] = field(default_factory=WeakSet)
    live: set["Rollout"] = field(default_factory=set)
    batch: int = 0
    is_scoring: bool = True
    last_scored_batch: int = 0
    last_fault: str = ""
    # Once one rollout has waited for the server in vain, the rest of its batch need not.
    gave_up: bool = False
    cut_rollouts: int = 0

    def note_made(self, rollout: "Rollout") -> None:
        """TRL makes all the rollouts of its first batch before it resets any."""
        self.unused.add(rollout)
        # Each trainer makes one to list the tools, so one may be that of a trainer which has yet to run.
        self.require_room(len(self.unused) - 1)

    def require_room(self, episodes: int) -> None:
        """A batch that is refused leaves nothing open."""
        try:
            self.capacity.require(episodes)
        except ValueError:
            self.unused.clear()
            self.abandon()
            raise

    def abandon(self) -> None:
        for rollout in list(self.live):
            rollout._close()

    def note_reset(self) -> None:
        """TRL resets a whole batch, and later scores it. Every process counts the same batches."""
        if not self.is_scoring:
            return
        if self.batch - self.last_scored_batch >= _MAX_FRUITLESS_BATCHES:
            self.last_scored_batch = self.batch
            raise RuntimeError(f"Every episode of {_MAX_FRUITLESS_BATCHES} batches broke. The last: {self.last_fault}")
        self.batch += 1
        self.is_scoring = self.gave_up = False


class _Tool(Fields):
    """Both a schema and a function. From a plain function, transformers would derive a poorer schema."""

    def __init__(self, schema: Fields, call: Callable[[str, Fields], Content]) -> None:
        super().__init__(type="function", function=schema)
        self.__name__: str = schema["name"]
        self._call = call

    def __call__(self, /, **arguments: object) -> Content:
        return self._call(self.__name__, arguments)


def _slot(index: int) -> str:
    """TRL sorts members by name and calls a tool by its `__name__`. So the order is kept, and any name will do."""
    return f"tool_{index:05}"


def rollout_class(name: str, tool_count: int) -> type["Rollout"]:
    """TRL lists the functions of the class, and then takes each from the instance, where a `_Tool` hides it."""
    return type(name, (Rollout,), {_slot(index): lambda _: None for index in range(tool_count)})


class Rollout:
    """Plays one episode after another. Reward functions get these as `environments`."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._episode: Episode | None = None
        self._fault: str | None = None
        self._needed_finish = False
        for index, schema in enumerate(training.tools):
            setattr(self, _slot(index), _Tool(schema, self._call))
        training.note_made(self)

    @property
    def trajectory_id(self) -> str | None:
        """The record of the episode, where the server keeps one."""
        return self._episode.status.get("trajectory_id") if self._episode else None

    @property
    def error(self) -> str | None:
        """Why the episode broke, if it did."""
        return self._fault

    def reset(self, /, **row: Any) -> str | None:
        """Starts the episode of a dataset's row, and gives the text that TRL adds to the prompt."""
        training = self._training
        if row.get("seed") is None:
            raise ValueError("Each row of the dataset needs a `seed`, which the rollouts of its group share.")
        options = json.loads(row.get("options") or "{}")
        options |= {key: row[key] for key in ("seed", "split", "index", "task") if row.get(key) is not None}
        training.note_reset()
        labels = None
        if training.labels is not None:
            run = row.get("run") or training.labels["run"]
            labels = {**training.labels, "run": run, "group": f"{training.batch}.{row['seed']}"}

        self._close()
        training.unused.discard(self)
        training.require_room(len(training.live) + 1)
        self._fault = None
        self._needed_finish = False
        self._episode = Episode(training.server, training.connect, options, labels)
        training.live.add(self)
        try:
            return observation_text(self._episode.begin())
        except Broken as fault:
            self._break(fault)
            return None
        except BaseException:
            self._close()
            raise

    def get_reward(self) -> float | None:
        """Ends the episode and gives its total. For a broken one it gives None, which TRL leaves out of its group."""
        training = self._training
        training.is_scoring = True
        self._needed_finish |= self._fault is None and not self._current().status["done"]
        reply = self._step({"type": "finish"})
        status = self._current().status
        if self._fault is None and not status["done"]:
            self._break(reply if isinstance(reply, Refusal) else "The action finish did not end the episode.")
        self._close()
        if self._fault is not None:
            return None
        training.last_scored_batch = training.batch
        return float(status["total_reward"])

    def _was_stopped_in(self, training: Training) -> bool:
        """Whether this is a rollout of `training` that was scored before its episode had ended by itself."""
        return self._training is training and self.get_reward() is not None and self._needed_finish

    def _call(self, name: str, arguments: Fields) -> Content:
        is_typed = self._training.is_typed
        try:
            reply = self._step(
                arguments if is_typed else {"type": "call_tool", "tool_name": name, "arguments": arguments}
            )
            if reply is None:
                return _OVER
            if isinstance(reply, Refusal):
                return error_text(reply)
            return observation_text(reply) if is_typed else tool_content(reply, images=self._training.images)
        except Exception as fault:
            # TRL would show the model any exception, and score the episode as if the fault were the model's.
            self._break(repr(fault))
            return _OVER

    def _step(self, action: Fields) -> Fields | Refusal | None:
        episode = self._current()
        if self._fault is not None or episode.status["done"]:
            return None
        tool_errors = episode.status["tool_errors"]
        try:
            reply = episode.step(action, wait=not self._training.gave_up)
        except (Broken, Unavailable, ConnectionError) as fault:
            self._training.gave_up |= isinstance(fault, ConnectionError)
            self._break(fault)
            return None
        if episode.status["tool_errors"] > tool_errors:
            log.warning("A tool failed for no fault of the model's, in trajectory %s.", self.trajectory_id)
        return reply

    def _current(self) -> Episode:
        if not self._episode:
            raise RuntimeError("There is no episode yet. Call reset first.")
        return self._episode

    def _break(self, fault: object) -> None:
        self._fault = self._training.last_fault = str(fault)
        log.warning("An episode is left out (trajectory %s): %s", self.trajectory_id, fault)
        self._close()

    def _close(self) -> None:
        self._training.live.discard(self)
        if self._episode:
            self._episode.close()


def unless_broken(reward_func: RewardFunction) -> RewardFunction:
    """Makes a reward function of your own give None for a broken episode.

    TRL leaves a rollout out only if every reward is None. Otherwise it counts the environment's as 0.
    """

    def masked(rewards: Sequence[float | None], environments: Sequence[object]) -> list[float | None]:
        return [
            None if isinstance(each, Rollout) and each.get_reward() is None else reward
            for reward, each in zip(rewards, environments, strict=True)
        ]

    @wraps(reward_func)
    def plain(**arguments: Any) -> list[float | None]:
        return masked(reward_func(**arguments), arguments["environments"])

    @wraps(reward_func)
    async def awaiting(**arguments: Any) -> list[float | None]:
        return masked(await reward_func(**arguments), arguments["environments"])

    return cast(RewardFunction, awaiting if inspect.iscoroutinefunction(reward_func) else plain)
