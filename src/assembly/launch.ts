import type { AddressInfo, Server } from 'node:net';
import { ImportedDoors } from '../api/http/imported-doors.js';
import { createOwnServer, listen } from '../api/http/own-server.js';
import { RouteTable } from '../api/http/route-table.js';
import { AppModule } from '../app.module.js';
import type { ServedEnvironment } from '../engine/episodes/served-environment.js';
import { nestLogger } from '../config/nest-logger.js';
import type { Mode } from '../protocol/wire.js';
import type { AppOptions } from './plan-mounts.js';
// Now, since every import is slower once the TypeScript hooks are on.
import './doors.js';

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

/** A server that has started, as the banner describes it. */
export interface Launched {
  server: RunningServer;
  /** Each with its base URL. */
  environments: [Listening, ...Listening[]];
  /** The routes and gateways that their modules brought. */
  imported: string[];
}

interface Listening {
  served: ServedEnvironment;
  url: string;
}

export async function launch({ mode, port, ...options }: ServerOptions): Promise<Launched> {
  const values = { ...options.settings, ...(port !== undefined && { PORT: port }) };
  const app = await createOwnServer(await AppModule.forMode(mode, { ...options, settings: values }));
  const tables = app.get(RouteTable, { each: true });
  const { served } = tables[0] as RouteTable;
  const { settings } = served;
  app.useLogger(nestLogger(served.log));

  try {
    await app.init();
    await listen(app, settings);
  } catch (error) {
    await app.close();
    throw error;
  }
  const { address, port: bound } = (app.getHttpServer() as Server).address() as AddressInfo;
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
  const environments = tables.map(({ served, base }) => ({ served, url: server.url + base }));
  return {
    server,
    environments: environments as Launched['environments'],
    imported: app.get(ImportedDoors).list(),
  };
}
