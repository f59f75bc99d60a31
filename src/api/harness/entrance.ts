import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Harnesses } from '../../features/harness/harnesses.js';
import { textsOf, type HarnessPlan } from '../../features/harness/plan.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { quote, StartupError } from '../../protocol/errors.js';
import { locate } from '../../world/sandbox/programs.js';
import { JSON_TYPE } from '../http/http-call.js';
import { RouteTable } from '../http/route-table.js';

/** Anthropic's clients add `/v1` to a base URL that already ends in it. */
const PATH =
  /^(?:\/v1(?=\/v1\/))?(\/mcp|\/v1\/(?:chat\/completions|responses|messages(?:\/count_tokens)?|models(?:\/[\w-][\w.-]*)?))(\?.*)?$/;

/**
 * A loopback port for harnesses, which leads to `/mcp` and the gateway alone, and only with an episode's token.
 * The application's own may speak TLS, be a Unix socket, or stop listening before the last turn is over.
 */
@Injectable()
export class Entrance implements OnApplicationShutdown {
  private server?: Server;
  private url?: Promise<string>;

  constructor(
    harnesses: Harnesses,
    private readonly pool: SessionPool,
    private readonly table: RouteTable,
    private readonly adapterHost: HttpAdapterHost,
  ) {
    checkHarness(harnesses.plan, pool.served);
    harnesses.entrance = () => (this.url ??= this.listen());
  }

  onApplicationShutdown(): void {
    this.server?.close().closeAllConnections();
  }

  private async listen(): Promise<string> {
    const server = (this.server = createServer({ keepAliveTimeout: 75_000 }, (request, response) =>
      this.pass(request, response),
    ));
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  private pass(request: IncomingMessage, response: ServerResponse): void {
    const { headers } = request;
    const refuse = (status: number, detail: string) =>
      void response.writeHead(status, { 'Content-Type': JSON_TYPE }).end(JSON.stringify({ detail }));
    const [, path, query = ''] = PATH.exec(request.url ?? '') ?? [];
    if (!path) return refuse(404, 'Not Found');
    const token = [headers.authorization?.replace(/^bearer +/i, ''), headers['x-api-key']].find(
      (each) => typeof each === 'string' && this.pool.directory.grantOf(each),
    );
    if (!token) return refuse(401, "This port needs a live episode's token.");
    const [allowed = '*'] = this.pool.served.settings.allowedHosts ?? [];
    headers.authorization = `Bearer ${String(token)}`;
    headers.host = allowed === '*' ? 'localhost' : allowed;
    request.url = this.table.base + path + query;
    (this.adapterHost.httpAdapter.getHttpServer() as Server).emit('request', request, response);
  }
}

function checkHarness(plan: HarnessPlan, { settings, log }: ServedEnvironment): void {
  const texts = textsOf(plan);
  const has = (part: string) => texts.some((text) => text.includes(part));
  if (has('${MODEL_URL}') && !settings.modelUrl)
    throw new StartupError(
      'The harness uses ${MODEL_URL}, so the server needs OPENENV_MODEL_URL and OPENENV_MODEL.',
    );
  // A short one is a placeholder, such as "none".
  if (
    [settings.modelApiKey ?? '', ...settings.infraTokens].some((secret) => secret.length > 11 && has(secret))
  )
    throw new StartupError(
      "The harness would get one of the server's secrets. Give it ${MODEL_KEY} instead.",
    );
  // No reason to stop: a replay or fork needs no harness.
  if (!locate(plan.command, plan.env.PATH))
    log.logger.warn(`The harness's command ${quote(plan.command)} was not found, so every turn will fail.`);
}
