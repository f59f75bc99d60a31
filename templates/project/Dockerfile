ARG BASE=node:24.21.0-bookworm-slim
FROM ${BASE}
WORKDIR /app
COPY package*.json ./
COPY vendor vendor
RUN npm install --omit=dev --ignore-scripts && npm cache clean --force && install -d -o 1000 -g 1000 .openenv
COPY . .
USER 1000:1000
ENV NODE_ENV=production HOST=0.0.0.0 OPENENV_ENVIRONMENT=environment.ts
EXPOSE 8000
HEALTHCHECK CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT || 8000}/ready`).then((r) => process.exit(r.ok ? 0 : 1))"]
CMD ["node", "node_modules/.bin/openenv-nest", "serve"]
