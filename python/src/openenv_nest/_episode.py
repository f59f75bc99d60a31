"""One episode, across lost connections."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from uuid import uuid4

from ._server import Fields, Server, Unavailable
from ._socket import Refusal, Socket

# A step that brings the server down each time must not do so for ever.
_MAX_RESUMES = 3


class Broken(Exception):
    """The episode has no reward to learn from, for a cause that is not the policy's."""


class Episode:
    def __init__(self, server: Server, connect: Callable[[], Socket], options: Fields, labels: Fields | None) -> None:
        self._server = server
        self._connect = connect
        self._options = options
        self._labels = labels
        self._socket: Socket | None = None
        self._id = str(uuid4())
        self._step_count = 0
        self._resumes = 0
        self.status: Fields = {}
        """The `episode` of the server's state, as of the last step."""

    def begin(self) -> Fields:
        """Gives the first observation. Options that the server refuses or ignores are a `ValueError`."""
        return self._server.patiently(self._begin)

    def step(self, action: Fields, *, wait: bool) -> Fields | Refusal:
        """Gives the observation, or why the action was refused and the episode left as it was."""
        self._resumes = 0
        attempt = partial(self._step, action)
        return self._server.patiently(attempt) if wait else attempt()

    def finish(self) -> float:
        """Gives the total of an episode that an agent has played. It can't resume: the agent's calls were lost too."""
        socket = self._socket
        if not socket:
            raise Unavailable("The connection was lost.")
        try:
            self._read_state(socket, agent_may_cancel=True)
            if not self.status["done"]:
                # The state tells why it was refused, or that the agent's last call has just ended the episode.
                with suppress(Refusal):
                    socket.step({"type": "finish"})
                self._read_state(socket, agent_may_cancel=True)
        except Refusal as refusal:
            raise Broken(refusal) from None
        if not self.status["done"]:
            raise Broken("The action finish did not end the episode.")
        return float(self.status["total_reward"])

    def close(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            socket.close()

    def _begin(self) -> Fields:
        try:
            socket, observation, metadata = self._open(self._options)
            ignored = metadata.get("ignored_options", [])
            if self._labels and "labels" in ignored:
                raise ValueError(
                    "The server did not take the labels. With run and group there may be 16, "
                    "each a string of up to 255 characters."
                )
            if ignored:
                raise ValueError(f"The environment has no reset option {', '.join(ignored)}, or none with that value.")
            self._read_state(socket)
            return observation
        except Refusal as refusal:
            if refusal.code in ("VALIDATION_ERROR", "INVALID_JSON"):
                raise ValueError(str(refusal)) from None
            raise Broken(refusal) from None

    def _step(self, action: Fields) -> Fields | Refusal:
        try:
            socket = self._socket
            if not socket:
                known = self._step_count
                socket, observation = self._resume()
                self._read_state(socket)
                # The step was recorded, and only its reply was lost.
                if self._step_count > known:
                    return observation
            reply: Fields | Refusal
            try:
                reply = socket.step(action)
            except Refusal as refusal:
                reply = refusal
            self._read_state(socket)
            return reply
        except Refusal as refusal:
            raise Broken(refusal) from None
        except Unavailable:
            self.close()
            if not self.status["trajectory_id"]:
                raise Broken("The connection was lost, and the server keeps no record to resume from.") from None
            raise

    def _resume(self) -> tuple[Socket, Fields]:
        if self._resumes == _MAX_RESUMES:
            raise Broken(f"The connection was lost {_MAX_RESUMES + 1} times in one step.")
        socket, observation, _ = self._open({"fork_from": self.status["trajectory_id"]})
        self._resumes += 1
        return socket, observation

    def _open(self, options: Fields) -> tuple[Socket, Fields, Fields]:
        self.close()
        socket = self._socket = self._connect()
        # The run counts only the latest attempt.
        notes = {"labels": self._labels, "attempt_of": self._id} if self._labels else {}
        try:
            return socket, *socket.reset({**options, **notes, "episode_id": self._id})
        except Refusal:
            # A server that is shutting down refuses with the same code as a `reset` that threw.
            self._server.require_ready()
            raise

    def _read_state(self, socket: Socket, *, agent_may_cancel: bool = False) -> None:
        state = socket.state()
        status = state["episode"]
        # The stock client connects again silently, to a session that has none of this episode.
        if not status or state["episode_id"] != self._id:
            raise Unavailable("The connection was lost.")
        # The policy cancels nothing, so the server was stopped under this step.
        if status["end_reason"] == "cancelled" and not agent_may_cancel:
            raise Unavailable("The server cancelled the step.")
        if status["total_reward"] is None:
            raise Broken(status.get("error", "The episode ended in an error."))
        self.status, self._step_count = status, state["step_count"]
