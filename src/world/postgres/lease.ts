import { AsyncResource } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import type pg from 'pg';
import { isThenable } from '../../authoring/hooks.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { outside } from '../world.js';
import { SETS_CUSTOM } from './blind-spots.js';
import { onEpisodeClock } from './clock-sql.js';
import { isLoss } from './connection.js';
import type { Leftovers } from './pooled-connections.js';

export type Setting = [name: string, value: string];

export interface LeaseOptions {
  /** For each connection, before its first query. */
  settings: Setting[];
  /** The episode's time, where it has its own. */
  now?: () => number;
  /** What a query gets once the lease has ended. */
  afterwards: string;
  /** Runs before a connection's first use in this lease, as for a new connection. */
  onConnect(client: pg.PoolClient): Promise<void>;
  onLost(error: Error): void;
}

interface Use {
  facade: pg.PoolClient;
  /** The time that the connection is known to have. */
  time?: number;
  release?: (error?: Error | boolean) => void;
}

export async function applySettings(client: pg.ClientBase, settings: Setting[]): Promise<void> {
  await client.query(
    'select set_config(name, value, false) from unnest($1::text[], $2::text[]) as s(name, value)',
    [settings.map(([name]) => name), settings.map(([, value]) => value)],
  );
}

const timeSetting = (ms: number): Setting => ['openenv.now', new Date(ms).toISOString()];

/** The use of one database by one episode, or by start-up. It hands out stand-ins, which die with it. */
export class Lease {
  wasUsed = false;
  hasListened = false;
  private hasCustomSettings = false;
  private readonly uses = new Map<pg.PoolClient, Use>();
  private hasEnded = false;
  private first?: Promise<void>;
  private taking = 0;

  constructor(
    private readonly pool: { connect(): Promise<pg.PoolClient> },
    private readonly options: LeaseOptions,
  ) {}

  connect(): Promise<pg.PoolClient> {
    return this.first ? this.first.then(() => this.take()) : this.take();
  }

  /** Whether the episode holds a connection, or is about to. */
  get isBusy(): boolean {
    return this.taking > 0 || [...this.uses.values()].some(({ release }) => release);
  }

  /** Runs `job` ahead of whatever asks for a connection from now on. */
  runFirst<T>(job: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const running = this.take().then((client) => job(client).finally(() => client.release()));
    const forget = () => void (this.first = undefined);
    this.first = running.then(forget, forget);
    return running;
  }

  private async take(): Promise<pg.PoolClient> {
    const { settings, now } = this.options;
    if (this.hasEnded) throw new Error(this.options.afterwards);
    this.wasUsed = true;
    // A connection outlives this episode, and its events must not seem to belong to it.
    this.taking++;
    const client = await outside(() => this.pool.connect())
      .finally(() => this.taking--)
      .catch((error: Error) => this.lose(error));
    if (this.hasEnded) {
      client.release();
      throw new Error(this.options.afterwards);
    }
    const known = this.uses.get(client);
    const use = known ?? { facade: this.facadeOf(client) };
    use.release = client.release.bind(client);
    this.uses.set(client, use);
    const time = now?.();
    if (!known || use.time !== time) {
      await applySettings(client, [
        ...(known ? [] : settings),
        ...(time === undefined ? [] : [timeSetting(time)]),
      ]).catch((error: Error) => {
        use.facade.release(error);
        this.lose(error);
      });
      use.time = time;
    }
    if (!known)
      await this.options.onConnect(use.facade).catch((error: Error) => {
        use.facade.release(error);
        throw error;
      });
    return use.facade;
  }

  /** Cuts the connections that are still in use. */
  end(): Leftovers {
    this.hasEnded = true;
    let wasBusy = false;
    for (const [client, { release }] of this.uses) {
      for (const event of ['notice', 'notification', 'drain']) client.removeAllListeners(event);
      Reflect.deleteProperty(client, 'emit');
      wasBusy ||= release !== undefined;
      release?.(true);
    }
    this.uses.clear();
    return { wasBusy, hasCustomSettings: this.hasCustomSettings };
  }

  private lose(error: Error): never {
    if (!this.hasEnded) this.options.onLost(error);
    throw error;
  }

  private facadeOf(client: pg.PoolClient): pg.PoolClient {
    const release = (error?: Error | boolean) => {
      const use = this.uses.get(client);
      if (this.hasEnded || !use) return;
      if (!use.release)
        throw new Error('Release called on client which has already been released to the pool.');
      use.release(error);
      use.release = undefined;
    };
    const own: Fields = { release, query: (...args: unknown[]) => this.query(client, args) };
    return new Proxy(client, {
      get: (target, key: string) =>
        Object.hasOwn(own, key) ? own[key] : (Reflect.get(target, key) as unknown),
      // Such as a wrapper of `query`, which must not stay on the connection.
      set: (target, key: string, value) => Reflect.set(Object.hasOwn(own, key) ? own : target, key, value),
    });
  }

  private query(client: pg.PoolClient, given: unknown[]): unknown {
    const use = this.uses.get(client);
    if (!use) return refuse(given, new Error(this.options.afterwards));
    const time = this.options.now?.();
    // The time has moved while the connection was held. A rollback may undo this, so it is not taken as known.
    if (time !== undefined && use.time !== time)
      applySettings(client, [timeSetting(time)]).catch(() => undefined);
    const args = [this.statementOf(client, given[0]), ...given.slice(1)].map((each) =>
      typeof each === 'function' ? AsyncResource.bind(each as () => void) : each,
    );
    const result = (client.query as (...args: unknown[]) => unknown).apply(client, args);
    return isThenable(result)
      ? Promise.resolve(result).catch((error: pg.DatabaseError) =>
          isLoss(error) ? this.lose(error) : Promise.reject(error),
        )
      : result;
  }

  /** A connection's events come from outside any episode. After a LISTEN, its notifications belong to the one that asked. */
  private listen(client: pg.PoolClient): void {
    this.hasListened = true;
    const emit = (event: string, ...args: unknown[]) =>
      EventEmitter.prototype.emit.call(client, event, ...args);
    const emitInEpisode = AsyncResource.bind(emit);
    client.emit = (event: string, ...args: unknown[]) =>
      (event === 'notification' ? emitInEpisode : emit)(event, ...args);
  }

  /** A query's text, or the object that has it, as it is to be sent. */
  private statementOf(client: pg.PoolClient, query: unknown): unknown {
    const given = isFields(query) ? query.text : query;
    if (typeof given !== 'string') return query;
    this.hasCustomSettings ||= SETS_CUSTOM.test(given);
    if (/(^|;)\s*listen\s/i.test(given)) this.listen(client);
    const text = this.options.now ? onEpisodeClock(given) : given;
    if (text === given) return query;
    if (!isFields(query)) return text;
    // A cursor is the very object that its caller reads from.
    return Object.assign('submit' in query ? query : { ...query }, { text });
  }
}

/** Fails a query in whichever way it was asked. */
function refuse(args: unknown[], error: Error): Promise<never> | undefined {
  const callback = args.find((each) => typeof each === 'function') as ((error: Error) => void) | undefined;
  if (isFields(args[0]) && 'submit' in args[0]) throw error;
  return callback ? void process.nextTick(callback, error) : Promise.reject(error);
}
