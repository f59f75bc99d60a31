import json
import os
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest

ROOT = Path(__file__).resolve().parents[2]
WORKSHOP = ROOT / "python/tests/workshop.ts"
TOKEN = "infra/secret+0123"


class Server:
    """A real server on loopback, which starts again on the same port and store."""

    def __init__(self, environment, folder, **settings):
        self.folder, self.port = folder, "0"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OPENENV_", "RETAIL_"))}
        own = {"HOST": "127.0.0.1", "OPENENV_INFRA_TOKEN": TOKEN, "OPENENV_ENVIRONMENT": str(environment)}
        self.settings = {**inherited, **own, "OPENENV_SHUTDOWN_TIMEOUT_S": "0.2", **settings}
        self.start()
        self.bare_url = f"http://127.0.0.1:{self.port}"
        self.url = f"http://trainer:{quote(TOKEN, safe='')}@127.0.0.1:{self.port}"

    def start(self):
        command, settings = ["node", ROOT / "dist/main.js"], {**self.settings, "PORT": self.port}
        self.process = subprocess.Popen(command, cwd=self.folder, env=settings, stdout=subprocess.PIPE, text=True)
        for line in self.process.stdout:
            if found := re.search(r"listening +\S+:(\d+)", line):
                self.port = found[1]
                return
        raise RuntimeError("The server did not start.")

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.communicate()

    def restart(self, how=signal.SIGKILL):
        self.stop(how)
        self.start()

    def get(self, path):
        return httpx.get(self.url + path, trust_env=False).raise_for_status()

    def chats(self, run):
        return [
            json.loads(line) for line in self.get(f"/trajectories/export?format=chat&run={run}").content.splitlines()
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(WORKSHOP, tmp_path_factory.mktemp("workshop")) as running:
        yield running
