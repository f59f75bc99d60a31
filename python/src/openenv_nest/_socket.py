"""One session of the stock client, for code that is not async."""

import asyncio
import concurrent.futures
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any

from openenv.core import GenericEnvClient
from websockets.exceptions import WebSocketException

from ._server import Fields, Server, Unavailable

# The stock client gives an error frame only as the text of a RuntimeError.
_ERROR_FRAME = re.compile(r"Server error: (.*) \(code: (\w+)\)", re.DOTALL)


class Refusal(Exception):
    """The server answered with an error frame."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all sessions. With `.sync()` each has its own, and a batch of 256 runs out of file descriptors."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="openenv-nest", daemon=True).start()
    return loop


class Socket:
    def __init__(self, server: Server, timeout_s: float) -> None:
        self._client = GenericEnvClient(
            server.url,
            headers=server.headers,
            mode="simulation",
            message_timeout_s=timeout_s,
            # A tool that keeps the server busy delays its pongs.
            websocket_ping_timeout_s=None,
        )

    def reset(self, options: Fields) -> tuple[Fields, Fields]:
        """Gives the observation and the metadata."""
        result = self._run(lambda: self._client.reset(**options))
        return result.observation, result.metadata or {}

    def step(self, action: Fields) -> Fields:
        return dict(self._run(lambda: self._client.step(action)).observation)

    def state(self) -> Fields:
        return dict(self._run(self._client.state))

    def close(self) -> None:
        with suppress(Unavailable):
            self._run(self._client.close)

    def _run(self, request: Callable[[], Awaitable[Any]]) -> Any:
        async def send() -> Any:
            return await request()

        future = asyncio.run_coroutine_threadsafe(send(), _loop())
        try:
            return future.result()
        except (OSError, asyncio.TimeoutError, concurrent.futures.TimeoutError, WebSocketException) as error:
            raise Unavailable(str(error) or "No reply came in time.") from error
        except RuntimeError as error:
            frame = _ERROR_FRAME.fullmatch(str(error))
            if not frame:
                raise
            raise (Unavailable(frame[1]) if frame[2] == "CAPACITY_REACHED" else Refusal(frame[1], frame[2])) from None
        finally:
            # After Ctrl-C, a request must not go on by itself.
            future.cancel()
