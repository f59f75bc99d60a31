import { once } from 'node:events';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { messageOf } from '../../../protocol/errors.js';
import type { Fields } from '../../../protocol/wire.js';
import { canonicalHost, type Service } from '../runtime/messages.js';
import type { AppPlan } from '../options.js';
import { variablesIn } from './variables.js';
import { outboundServer } from './http/outbound.js';
import type { RedisServer } from './redis/redis.js';

/** Nothing listens on these: the preload leads them to Unix sockets. So they are the same in every episode. */
const REDIS_PORT = 65_001;
const SMTP_PORT = 65_002;
const REDIS_PASSWORD = 'episode';

/** Whoever the application works for at the moment. */
export interface ServiceUser {
  record(table: string, row: Fields): void;
  /** Runs the author's code. */
  run<T>(job: () => T): T;
  refused(destination: string): void;
  lose(cause: string): void;
}

/** What one application process has in place of the world: a Redis, a mailbox and the hosts of `outbound`. */
export class Services {
  readonly list: Service[] = [];
  readonly variables: Record<string, string | number> = {};
  redis?: RedisServer;
  private readonly servers: Server[] = [];
  private readonly sockets = new Set<Socket>();
  private readonly pending = new Set<Promise<void>>();

  constructor(
    private readonly folder: string,
    private readonly user: ServiceUser,
  ) {}

  async start({ env, outbound }: AppPlan): Promise<void> {
    const { user, pending, list } = this;
    const used = variablesIn(env);
    if (used.some((name) => name.startsWith('REDIS_'))) {
      const { RedisServer } = await import('./redis/redis.js');
      // An application that is given only the port sends no password.
      const password = used.includes('REDIS_PASSWORD') ? REDIS_PASSWORD : undefined;
      const path = join(this.folder, 'redis');
      this.redis = await RedisServer.start(path, this.folder, password, () =>
        user.lose('its Redis has exited'),
      );
      list.push({ kind: 'redis', host: '127.0.0.1', port: REDIS_PORT, path, securePath: path });
      const REDIS_URL = `redis://${password ? `:${password}@` : ''}127.0.0.1:${REDIS_PORT}`;
      Object.assign(this.variables, { REDIS_URL, REDIS_PORT, REDIS_PASSWORD });
    }
    if (used.includes('SMTP_PORT')) {
      const { mailbox } = await import('./mail/mailbox.js');
      const path = await this.listen(mailbox((mail) => user.record('@mail', mail)));
      list.push({ kind: 'smtp', host: '127.0.0.1', port: SMTP_PORT, path, securePath: path });
      this.variables.SMTP_PORT = SMTP_PORT;
    }
    const hosts = Object.entries(outbound).map(([key, handler]) => ({
      key,
      handler,
      port: /:(\d+)$/.exec(key)?.[1],
    }));
    // A host with a port wins over the same host without one.
    for (const { key, handler, port } of hosts.sort((a, b) => Number(!a.port) - Number(!b.port))) {
      const listen = (scheme: string) =>
        this.listen(
          outboundServer(`${scheme}://${key}`, {
            pending,
            answer: async (request) => user.run(() => handler(request)),
            record: (call) => user.record('@http', call),
            fail: (url, error) => user.lose(`app.outbound failed for ${url}: ${messageOf(error)}`),
            refuse: () => user.refused(`${key} by another protocol than HTTP/1`),
          }),
        );
      const host = canonicalHost(key.replace(/:\d+$/, ''));
      list.push({
        kind: 'http',
        host,
        port: port ? Number(port) : undefined,
        path: await listen('http'),
        securePath: await listen('https'),
      });
    }
  }

  /** Resolves once every service has sent all that it has to say. */
  async drain(): Promise<void> {
    await Promise.all([...this.pending, this.redis?.drain()]);
  }

  /** Gives the path on which `server` then listens, until `close`. */
  async listen(server: Server): Promise<string> {
    const path = join(this.folder, String(this.servers.push(server)));
    server.on('connection', (socket) =>
      this.sockets.add(socket.once('close', () => this.sockets.delete(socket))),
    );
    await once(server.listen(path), 'listening');
    return path;
  }

  async close(): Promise<void> {
    for (const server of this.servers) server.close();
    for (const socket of this.sockets) socket.destroy();
    await this.redis?.close();
  }
}
