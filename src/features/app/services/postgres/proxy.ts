import { once } from 'node:events';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { messageOf } from '../../../../protocol/errors.js';
import type { Use } from '../../../../world/postgres/copy.js';
import { setClock } from '../../../../world/postgres/episode-clock.js';
import type { Moment } from '../../runtime/messages.js';
import { Unfit } from '../../unfit.js';
import type { Endpoint, Origin, Service, ServiceHost, Variables } from '../service.js';
import { Aliases } from './aliases.js';
import type { CancelKey } from './backend.js';
import type { Dialer } from './dialer.js';
import { HiddenState } from './hidden-state.js';
import { Session, type SavedSession, type SessionOwner } from './session.js';

/** Inside the boundary, the proxy has this port in every episode. */
const PORT = 65_003;
/** How long a query is pending before PostgreSQL is asked whether it waits for a lock. */
const LOCK_CHECK_MS = 20;
/** The same where no transaction is open, so that only a session's advisory lock could be the cause. */
const RARE_LOCK_CHECK_MS = 250;
/** These tell how to reach PostgreSQL itself, which is the proxy's business. */
const CONNECTION_PARAMETERS =
  /^(host|hostaddr|port|user|password|dbname|db|ssl.*|uselibpqcompat|channel_binding|gssencmode)$/;

/** The database behind a proxy. */
export interface Target {
  dialer: Dialer;
  seedUrl: string;
  /** What the application calls it. A clone knows only its parent's name. */
  name: string;
  /** What its stored code may leave in a session. */
  hidden: HiddenState;
  /** Runs `job` on a connection of the server's own. */
  use: Use;
}

/** One database, as the application reaches it: by a proxy that speaks PostgreSQL's protocol, whatever the driver. */
export class ProxiedDatabase implements Service, SessionOwner {
  readonly name: string;
  readonly dialer: Dialer;
  readonly aliases: Aliases;
  hidden: HiddenState;
  /** How many of its detached sessions need a backend in every clone. */
  protected pinned = 0;
  protected readonly use: Use;
  /** Rises whenever the application sends anything. */
  protected queries = 0;
  private readonly sessions = new Set<Session>();
  private readonly wakers = new Set<() => void>();
  private port = PORT;
  private listener?: Server;
  private queriesAtDrain = 0;
  private moment?: Moment;
  /** The time and the seed that the database has, or is being given. */
  private clock = '';
  private settingClock?: Promise<void>;

  constructor(
    protected readonly host: ServiceHost,
    private readonly target: Target,
  ) {
    this.name = target.name;
    this.hidden = new HiddenState(target.hidden);
    this.use = target.use;
    this.dialer = target.dialer;
    this.aliases = new Aliases(this.name, this.dialer.database, (known) => {
      const session = [...this.sessions].find(({ key }) => key?.pid === known);
      return session && (session.pid ?? 0);
    });
  }

  get variables(): Variables {
    const { user = '', password = '' } = this.dialer.newClient();
    const [, scheme, query = ''] = /^(\w+):[^?]*(?:\?(.*))?/s.exec(this.target.seedUrl) ?? [];
    const kept = query
      .split('&')
      .filter((pair) => pair && !CONNECTION_PARAMETERS.test(pair.replace(/=.*/s, '')));
    const login = [user, ...(password ? [password] : [])].map(encodeURIComponent).join(':');
    return {
      DATABASE_URL: `${scheme}://${login}@127.0.0.1:${this.port}/${this.name}${kept.length > 0 ? `?${kept.join('&')}` : ''}`,
      DATABASE_HOST: '127.0.0.1',
      DATABASE_PORT: this.port,
      DATABASE_NAME: this.name,
      DATABASE_USER: user,
      DATABASE_PASSWORD: password ?? '',
    };
  }

  get endpoints(): Endpoint[] {
    return [
      {
        host: '127.0.0.1',
        port: this.port,
        accept: (socket, origin) => void this.accept(socket, origin),
        detach: (socket) => this.detach(socket),
        resume: (socket, origin, saved: SavedSession) => this.accept(socket, origin).resume(saved),
      },
    ];
  }

  get isBusy(): boolean {
    return this.queries !== this.queriesAtDrain || [...this.sessions].some((each) => each.isPending);
  }

  protected get isInTransaction(): boolean {
    return [...this.sessions].some((each) => each.isInTransaction);
  }

  /** Outside the boundary, a native driver has no loopback but the host's. */
  async listenOnHost(): Promise<void> {
    const listener = createServer((socket) =>
      this.accept(
        socket.on('error', () => {}),
        'native',
      ),
    );
    await once((this.listener = listener).listen(0, '127.0.0.1'), 'listening');
    this.port = (listener.address() as AddressInfo).port;
  }

  /** The database is told only when a query comes, since most timers make none. */
  setTime(moment: Moment): void {
    this.moment = moment;
  }

  async drain(): Promise<void> {
    this.queriesAtDrain = this.queries;
    // What has been sent meanwhile may have freed a lock.
    for (const session of this.sessions) session.isBlocked = false;
    await this.untilAnswered();
    for (const session of this.sessions) session.fetchNotifications();
    await this.untilAnswered();
  }

  close(): Promise<void> {
    this.listener?.close();
    this.disconnect();
    return Promise.resolve();
  }

  /** Ends the backends of all the sessions that can do without, and tells for each whether it has kept its own. */
  releaseAll(): Promise<boolean[]> {
    return Promise.all([...this.sessions].map(async (session) => !(await session.release())));
  }

  /** Only a session of this database is found, whatever the key. */
  cancel({ pid, secret }: CancelKey): void {
    [...this.sessions].find(({ key }) => key?.pid === pid && key.secret === secret)?.cancel();
  }

  beforeQuery(): Promise<void> | undefined {
    this.queries++;
    const { startMs, offsetMs = 0, seed } = this.moment ?? {};
    const clock = `${startMs} ${offsetMs} ${seed}`;
    if (this.settingClock || clock === this.clock) return this.settingClock;
    this.clock = clock;
    // The first run has a seed of its own, or a later start would make the very ids that it has stored.
    const time = { startMs, offsetMs, seed: this.host.isFirstRun ? 'template' : String(seed) };
    return (this.settingClock = this.use((client) => setClock(client, time))
      .catch((error: unknown) => this.lose(messageOf(error)))
      .finally(() => (this.settingClock = undefined)));
  }

  refuse(database: string): void {
    this.host.refused(`the database "${database}"`);
  }

  lose(cause: string): void {
    this.host.lose(`its database was lost: ${cause}`);
  }

  onChange(session: Session): void {
    if (session.isClosed) this.sessions.delete(session);
    if (!session.isPending) for (const wake of this.wakers) wake();
  }

  protected disconnect(): void {
    for (const session of this.sessions) session.close();
    this.hidden = new HiddenState(this.target.hidden);
    this.aliases.clear();
  }

  private accept(socket: Socket, origin: Origin): Session {
    const session = new Session(socket, origin, this);
    this.sessions.add(session);
    return session;
  }

  private async detach(socket: Socket): Promise<SavedSession> {
    const session = [...this.sessions].find(({ client }) => client === socket);
    if (!session) throw new Unfit('a connection to PostgreSQL is being closed');
    const saved = await session.detach();
    if (saved.remembered.state.needsBackend) this.pinned++;
    return saved;
  }

  private async untilAnswered(): Promise<void> {
    const pending = () => [...this.sessions].filter((each) => each.isPending);
    while (pending().length > 0) {
      const hasChanged = await new Promise<boolean>((resolve) => {
        const wake = (isChange = true) => {
          clearTimeout(timer);
          this.wakers.delete(wake);
          resolve(isChange);
        };
        const timer = setTimeout(wake, this.isInTransaction ? LOCK_CHECK_MS : RARE_LOCK_CHECK_MS, false);
        this.wakers.add(wake);
      });
      if (!hasChanged) await this.noteBlocked(pending());
    }
  }

  /** A transaction may hold a lock while it waits for a timer, and no timer fires while a query is pending. */
  private async noteBlocked(pending: Session[]): Promise<void> {
    const resting = [...this.sessions].filter((each) => !each.isPending).flatMap(({ pid }) => pid ?? []);
    const waiting = pending.flatMap(({ pid }) => pid ?? []);
    if (resting.length === 0 || waiting.length === 0) return;
    const { queries } = this;
    const { rows } = await this.use((client) =>
      client.query<{ pid: number }>(
        'select pid from unnest($1::int[]) pid where pg_blocking_pids(pid) && $2::int[]',
        [waiting, resting],
      ),
    ).catch((error: unknown) => {
      if (this.sessions.size > 0) this.lose(messageOf(error));
      throw error;
    });
    if (queries !== this.queries) return;
    for (const session of pending) session.isBlocked = rows.some(({ pid }) => pid === session.pid);
  }
}
