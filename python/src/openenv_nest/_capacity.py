"""Refuses a batch that could only wait on itself."""

from ._server import Fields, Server


class Capacity:
    def __init__(self, server: Server, metadata: Fields, given: int | None) -> None:
        if given is not None and given < 1:
            raise ValueError(f"capacity must be at least 1, not {given}.")
        self._server = server
        self._is_given = given is not None
        self._episodes: int = given or metadata["capacity"]
        self._bound: str = "Environment's capacity=" if given else metadata["capacity_bound"]

    def require(self, episodes: int) -> None:
        """Raises `ValueError` unless that many can be open at once."""
        if episodes > self._episodes and not self._is_given:
            # The server may have been started again with more.
            metadata = self._server.ask("/metadata")
            self._episodes, self._bound = metadata["capacity"], metadata["capacity_bound"]
        if episodes > self._episodes:
            raise ValueError(
                f"The batch needs more episodes open at once than the {self._episodes} that {self._server.url} "
                f"can hold. Raise {self._bound}, or make the batch smaller."
            )
