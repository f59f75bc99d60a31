"""Starts the image from Python. Usage: from_docker_image.py IMAGE"""

import secrets
import sys

from openenv.core import GenericEnvClient
from openenv.core.containers.runtime import LocalDockerProvider


class TokenProvider(LocalDockerProvider):
    """The stock provider's URL has no token. This one draws a token, and gives it to both sides."""

    def start_container(self, image, port=None, env_vars=None, **kwargs):
        token = secrets.token_hex(24)
        url = super().start_container(image, port, {**(env_vars or {}), "OPENENV_INFRA_TOKEN": token}, **kwargs)
        return url.replace("//", f"//trainer:{token}@")


with GenericEnvClient.from_docker_image(sys.argv[1], provider=TokenProvider()).sync() as env:
    print(env.reset(seed=1).observation)
