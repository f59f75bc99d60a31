# The server's image, with the helpdesk, bubblewrap and a redis-server in it. compose.yaml builds both.
ARG BASE=openenv-nest
FROM ${BASE}
USER root
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap redis-server && rm -rf /var/lib/apt/lists/*
COPY . helpdesk
RUN cd helpdesk/app && npm install --include=dev --ignore-scripts --no-audit && npm run build && npm prune --omit=dev --no-audit && npm cache clean --force && install -d -o 1000 -g 1000 uploads
USER 1000:1000
ENV OPENENV_ENVIRONMENT=helpdesk/environment.ts
