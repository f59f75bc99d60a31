import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { Caller } from '../../authoring/hooks.js';
import { atCapacity, OpenEnvError, quote } from '../../protocol/errors.js';
import { ServedEnvironment } from '../episodes/served-environment.js';
import { Directory } from './directory.js';
import { Session, type ActionHandler } from './session.js';
import type { SessionKind } from '../../protocol/wire.js';

const MAX_STORE_STOP_MS = 5000;

export function sameCaller(a: Caller, b: Caller): boolean {
  return a.kind === b.kind && a.id === b.id;
}

export function unknownSession(id: string): OpenEnvError {
  return new OpenEnvError(
    'unknown_session',
    `Unknown session ${quote(id)}: it was closed, has expired or never existed.`,
  );
}

function shuttingDown(): OpenEnvError {
  return new OpenEnvError('unavailable', 'The server is shutting down.', { headers: { 'Retry-After': '1' } });
}

/** Every open session of one server: the limit, idle expiry and shutdown. */
@Injectable()
export class SessionPool {
  readonly directory: Directory<Session>;
  /** Features add theirs at start. */
  readonly handlers: ActionHandler[] = [];
  /** Fires when shutdown begins. */
  readonly draining: AbortController;
  private readonly byId = new Map<string, Session>();
  private readonly byName = new Map<string, Session>();
  private readonly stillClosing = new Set<Promise<void>>();
  private readonly sweeper: NodeJS.Timeout;
  private agentSessions = 0;
  private stopping?: Promise<void>;

  constructor(readonly served: ServedEnvironment) {
    const { replica, idleTimeoutS } = served.settings;
    this.draining = served.draining;
    this.directory = new Directory(replica);
    this.sweeper = setInterval(() => this.expire(), Math.min(idleTimeoutS * 250, 5000)).unref();
  }

  get size(): number {
    return this.byId.size;
  }

  all(): Iterable<Session> {
    return this.byId.values();
  }

  /** Takes a slot at once, before any instance exists. A tenth of the slots is kept from agents. */
  open(kind: SessionKind, owner: Caller, name?: string): Session {
    this.refuseWhileDraining();
    const max = this.served.settings.maxSessions;
    const isAgent = owner.kind !== 'infrastructure';
    if (this.size >= max || (isAgent && this.agentSessions >= max - Math.ceil(max / 10))) {
      const share = this.size < max ? ', and the rest are kept for infrastructure' : '';
      throw atCapacity(
        `The server is at capacity: ${this.size} of ${max} sessions are in use (OPENENV_MAX_SESSIONS)${share}.`,
        this.size,
        max,
      );
    }
    const session = new Session(this.served, this.directory, this.handlers, kind, owner, name);
    this.byId.set(session.id, session);
    if (name !== undefined) this.byName.set(name, session);
    if (isAgent) this.agentSessions++;
    session.onClose(() => {
      this.byId.delete(session.id);
      if (name !== undefined) this.byName.delete(name);
      if (isAgent) this.agentSessions--;
      const closing: Promise<void> = session.close().then(() => void this.stillClosing.delete(closing));
      this.stillClosing.add(closing);
    });
    return session;
  }

  /** Runs `job` on a session that lasts no longer than it does. */
  async oneOff<T>(owner: Caller, job: (session: Session) => Promise<T>): Promise<T> {
    const session = this.open('one-off', owner);
    try {
      return await job(session);
    } finally {
      await session.close();
    }
  }

  find(id: string): Session | undefined {
    return this.byId.get(id);
  }

  named(name: string): Session | undefined {
    return this.byName.get(name);
  }

  /** To anyone but its owner, a session does not exist. */
  owned(id: string, caller: Caller): Session {
    const session = this.byId.get(id);
    if (!session || !sameCaller(session.owner, caller)) throw unknownSession(id);
    session.idleSince = undefined;
    return session;
  }

  refuseWhileDraining(): void {
    if (this.draining.signal.aborted) throw shuttingDown();
  }

  /** Lets work in flight finish, for most of the shutdown time, then closes every instance and flushes the store. */
  stop(): Promise<void> {
    return (this.stopping ??= this.drain());
  }

  private async drain(): Promise<void> {
    const { settings, host, recorder, log } = this.served;
    const startedAt = performance.now();
    const waitWhile = async (share: number, busy: () => boolean) => {
      while (busy() && performance.now() - startedAt < settings.shutdownTimeoutS * 1000 * share)
        await sleep(10);
    };
    clearInterval(this.sweeper);
    this.draining.abort();
    await waitWhile(0.7, () => [...this.all()].some((session) => session.working || session.socket));
    for (const session of [...this.all()]) void session.close();
    await waitWhile(0.85, () => this.stillClosing.size > 0);
    // Every step that was answered is stored already, so a store that hangs is left behind.
    let isStopped = !recorder;
    const stopping = recorder?.stop().finally(() => (isStopped = true));
    stopping?.catch((err: unknown) => log.logger.warn({ err }, 'closing the trajectory store failed'));
    const leaveAt = performance.now() + MAX_STORE_STOP_MS;
    await Promise.all([host.stop(), waitWhile(0.95, () => !isStopped && performance.now() < leaveAt)]);
    if (!isStopped) log.logger.warn('the trajectory store did not close in time');
  }

  private expire(): void {
    const now = performance.now();
    for (const session of this.all()) {
      if (session.socket || session.working) session.idleSince = undefined;
      else if (now - (session.idleSince ??= now) >= this.served.settings.idleTimeoutS * 1000)
        void session.close();
    }
  }
}
