# Puts an environment in the image: docker build -t counter examples
ARG BASE=openenv-nest
FROM ${BASE}
COPY counter.ts environment/
ENV OPENENV_ENVIRONMENT=environment/counter.ts
