import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { FailureFilter } from '../api/http/failure.filter.js';
import { AppModule, type AppOptions } from '../app.module.js';
import { ServedEnvironment } from '../engine/registry/served-environment.js';
import { messageOf, StartupError } from '../protocol/errors.js';
import type { Mode } from '../protocol/wire.js';
import { nestLogger } from './nest-logger.js';

export interface ServerOptions extends AppOptions {
  mode?: Mode;
  /** 0 picks a free port. */
  port?: number;
}

export interface RunningServer extends AsyncDisposable {
  /** Such as `http://127.0.0.1:8000`. */
  readonly url: string;
  /** The first infrastructure token: the one that was set, or the one that simulation drew. */
  readonly token: string | undefined;
  /** Finishes the steps in flight, closes every instance and stops listening. */
  close(): Promise<void>;
}

/** Starts a server from `options` and the environment variables. It prints nothing and handles no signal. */
export async function startServer(options: ServerOptions = {}): Promise<RunningServer> {
  return (await launch(options)).server;
}

export async function launch({ mode, port, environment, settings: values }: ServerOptions) {
  const adapter = new FastifyAdapter({
    genReqId: requestId,
    forceCloseConnections: true,
    // Longer than a proxy's own idle limit, so that the proxy closes first.
    keepAliveTimeout: 75_000,
    requestTimeout: 300_000,
    routerOptions: { maxParamLength: 1024 },
  });
  const module = await AppModule.forMode(mode, {
    environment,
    settings: { ...values, ...(port !== undefined && { PORT: port }) },
  });
  const app = await NestFactory.create<NestFastifyApplication>(module, adapter, {
    abortOnError: false,
    bodyParser: false,
    logger: false,
  });
  const served = app.get(ServedEnvironment);
  const { settings } = served;
  app.useLogger(nestLogger(served.log));
  app.useGlobalFilters(new FailureFilter(served));
  // An unknown route should answer 404 whatever its body is.
  adapter.getInstance().removeContentTypeParser(['application/json', 'text/plain']);
  try {
    await app.init();
    await app.listen({ port: settings.port, host: settings.host, backlog: 4096 }).catch((error: unknown) => {
      throw new StartupError(
        `Can't listen on HOST ${settings.host} and PORT ${settings.port}: ${messageOf(error)}`,
      );
    });
  } catch (error) {
    await app.close();
    throw error;
  }
  const { address, port: bound } = app.getHttpServer().address() as AddressInfo;
  const host =
    address === '0.0.0.0' || address === '::'
      ? '127.0.0.1'
      : address.includes(':')
        ? `[${address}]`
        : address;
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= app.close());
  const server: RunningServer = {
    url: `http://${host}:${bound}`,
    token: settings.infraTokens[0],
    close,
    [Symbol.asyncDispose]: close,
  };
  return { server, served };
}

/** A proxy's id is kept where it is plain enough to log. */
function requestId({ headers }: Pick<IncomingMessage, 'headers'>): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:-]{1,100}$/.test(given) ? given : randomUUID();
}
