ARG BASE=node:24.21.0-bookworm-slim

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit

FROM ${BASE} AS server
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/dist dist
COPY --from=build /app/scripts/ready.js scripts/
RUN install -d -o 1000 -g 1000 .openenv
USER 1000:1000
ENV NODE_ENV=production HOST=0.0.0.0 PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/ready`).then((r) => process.exit(r.ok ? 0 : 1))"]
# No shell and no npm in between, so that SIGTERM reaches Node.
CMD ["node", "dist/main.js"]

# For environments that run code or an application: see compose.sandbox.yaml.
FROM server AS sandbox
USER root
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap python3 && rm -rf /var/lib/apt/lists/*
USER 1000:1000

# The last stage is the default.
FROM server
