"""An episode for a framework that runs its own agent."""

from contextlib import suppress
from threading import get_ident
from types import TracebackType

from ._capacity import Capacity
from ._episode import Broken, Episode
from ._server import Fields, Server, Unavailable, log


class OpenEpisodes:
    """Opening one blocks its thread, so that thread's others can't end meanwhile. Those of other threads can."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._threads: dict[Episode, int] = {}

    def add(self, episode: Episode) -> None:
        self._capacity.require(list(self._threads.values()).count(get_ident()) + 1)
        self._threads[episode] = get_ident()

    def discard(self, episode: Episode) -> None:
        self._threads.pop(episode, None)


class AgentEpisode:
    """The agent acts through `mcp_url`, with `token`. Leaving the `with` block frees the session.

    An exception that leaves the block, such as a failure of the policy's endpoint, ends the episode in an error.
    """

    observation: Fields
    """The first observation, without its metadata."""
    token: str
    """The bearer token for `mcp_url`, and the API key for `model_url`. It opens this episode alone."""

    def __init__(self, server: Server, episode: Episode, open_episodes: OpenEpisodes) -> None:
        self._server = server
        self._open_episodes = open_episodes
        self._episode = episode
        self._is_open = False
        self._reward: float | None = None
        self.mcp_url: str = f"{server.url}/mcp"
        self.model_url: str = f"{server.url}/v1"
        """The model gateway, which records the conversation. The server needs `OPENENV_MODEL_URL` for it."""
        self.error: str | None = None
        """Why the episode broke, if it did."""

    @property
    def trajectory_id(self) -> str | None:
        """The record of the episode, where the server keeps one."""
        return self._episode.status.get("trajectory_id")

    def __enter__(self) -> "AgentEpisode":
        """Raises `Broken` where the reset fails, since there is then nothing for an agent to play."""
        self._open_episodes.add(self._episode)
        try:
            observation = self._episode.begin()
        except BaseException:
            self._close()
            raise
        self.observation = {name: value for name, value in observation.items() if name != "metadata"}
        self.token = self._episode.status["agent_token"]
        self._is_open = True
        return self

    def finish(self) -> float | None:
        """Ends the episode if the agent has not, and gives its total reward, or None if it broke."""
        if self._is_open:
            try:
                self._reward = self._episode.finish()
            except (Broken, Unavailable) as fault:
                self.error = str(fault)
                log.warning("An episode broke (trajectory %s): %s", self.trajectory_id, fault)
            self._close()
        return self._reward

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if self._is_open and isinstance(error, Exception):
                self._fail(error)
        finally:
            self._close()

    def _fail(self, error: Exception) -> None:
        # An MCP client's task group hides the cause in a group of one.
        while len(getattr(error, "exceptions", ())) == 1:
            error = getattr(error, "exceptions")[0]  # noqa: B009
        self.error = f"{type(error).__name__}: {error}".replace(self.token, "[token]")
        if not self.trajectory_id:
            return
        # A balancer finds the episode's server by the start of its token.
        path = f"/trajectories/{self.trajectory_id}/fail?session_id={self.token.partition('.')[0]}"
        # It is refused where the episode has ended already.
        with suppress(Unavailable):
            self._server.request(path, {"error": self.error})

    def _close(self) -> None:
        self._is_open = False
        self._open_episodes.discard(self._episode)
        self._episode.close()
