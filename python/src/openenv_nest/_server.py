"""Where a server is, what it offers, and how to wait for it."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import httpx

Fields = dict[str, Any]
T = TypeVar("T")

log = logging.getLogger("openenv_nest")


class Unavailable(Exception):
    """The server is out of reach, full or shutting down, which may pass."""


class Server:
    def __init__(self, url: str, token: str | None, headers: Mapping[str, str], patience_s: float) -> None:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https", "ws", "wss") or not parts.hostname or parts.query:
            raise ValueError("url must be a URL such as http://trainer:TOKEN@127.0.0.1:8000.")
        # The stock client quotes its URL in errors, so the token goes in a header.
        self.url = f"{parts.scheme.replace('ws', 'http')}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        password = unquote(parts.password or "")
        if sum(map(bool, (token, password, "authorization" in map(str.lower, headers)))) > 1:
            raise ValueError("Give the token only once: as the URL's password, as `token`, or in `headers`.")
        token = token or password
        self.headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **headers}
        self.patience_s = patience_s
        # The stock client, too, takes no proxy to this machine.
        self._is_remote = parts.hostname not in ("localhost", "127.0.0.1", "::1")

    def ask(self, path: str, body: Fields | None = None) -> Any:
        """Gives a route's reply, or None where the environment lacks what the route is about."""
        reply = self.patiently(lambda: self.request(path, body))
        if reply.status_code == 501:
            return None
        if reply.status_code in (401, 403):
            raise PermissionError(
                f"{self.url} refused the request: {_cause(reply)} "
                "Give the infrastructure token as the URL's password, or as `token`."
            )
        if not reply.is_success:
            raise ValueError(f"{self.url}{path}: {_cause(reply)}")
        return reply.json()

    def require_ready(self) -> None:
        self.request("/ready")

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Tries again while the server is unavailable, and raises `ConnectionError` once patience is out."""
        deadline: float | None = None
        pause_s = 0.05
        while True:
            try:
                return attempt()
            except Unavailable as error:
                if deadline is None:
                    deadline = time.monotonic() + self.patience_s
                    if self.patience_s:
                        log.warning("Trying %s again for up to %g s: %s", self.url, self.patience_s, error)
                if time.monotonic() >= deadline:
                    raise ConnectionError(f"Gave up on {self.url} after {self.patience_s:g} s: {error}") from error
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 1)

    def request(self, path: str, body: Fields | None = None) -> httpx.Response:
        try:
            reply = httpx.request(
                "GET" if body is None else "POST",
                self.url + path,
                json=body,
                headers=self.headers,
                timeout=30,
                trust_env=self._is_remote,
            )
        except httpx.TransportError as error:
            raise Unavailable(str(error) or type(error).__name__) from error
        if reply.status_code in (502, 503, 504):
            raise Unavailable(_cause(reply))
        return reply


def _cause(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, LookupError, TypeError):
        return f"HTTP {reply.status_code}."
