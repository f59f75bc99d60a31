import { Injectable } from '@nestjs/common';
import type { Caller, LogLevel } from '../../authoring/hooks.js';
import type { Cancellation } from '../../engine/calls/cancellation.js';
import { sameCaller, SessionPool, unknownSession } from '../../engine/sessions/session-pool.js';
import type { Grant, Session } from '../../engine/sessions/session.js';
import type { Identity } from '../auth/access.js';

const MAX_FOR_ONE_EPISODE = 32;

/** What a Streamable HTTP client keeps between requests. */
export class Connection {
  logLevel: LogLevel = 'debug';
  /** The calls in flight, which `notifications/cancelled` names by their JSON-RPC id. */
  private readonly calls: { id: unknown; signal: Cancellation }[] = [];
  closeStream?: () => void;

  constructor(
    readonly id: string,
    readonly owner: Caller,
    readonly session: Session,
  ) {}

  /** Until `work` settles, a cancellation of `id` fires `signal`. */
  async during<T>(id: unknown, signal: Cancellation, work: () => Promise<T>): Promise<T> {
    const call = { id, signal };
    this.calls.push(call);
    try {
      return await work();
    } finally {
      this.calls.splice(this.calls.indexOf(call), 1);
    }
  }

  cancel(id: unknown): void {
    for (const call of [...this.calls]) if (call.id === id) call.signal.abort();
  }
}

/** Streamable HTTP connections, by `Mcp-Session-Id`. One made with an episode token joins that episode and takes no slot. */
@Injectable()
export class Connections {
  private readonly byId = new Map<string, Connection>();
  private readonly byGrant = new WeakMap<Grant, Set<Connection>>();

  constructor(private readonly pool: SessionPool) {}

  open({ caller, grant }: Identity): Connection {
    if (!grant) return this.adopt(this.pool.open('mcp', caller));
    const connection = new Connection(this.pool.directory.newId(), caller, grant.session);
    const siblings = this.connectionsOf(grant).add(connection);
    this.byId.set(connection.id, connection);
    for (const oldest of siblings) {
      if (siblings.size <= MAX_FOR_ONE_EPISODE) break;
      siblings.delete(oldest);
      this.forget(oldest);
    }
    return connection;
  }

  /** The id of a session from `openenv/session/create` serves as well. */
  find(id: string, { caller }: Identity): Connection {
    const connection = this.byId.get(id) ?? this.adopt(this.pool.owned(id, caller));
    if (!sameCaller(connection.owner, caller)) throw unknownSession(id);
    connection.session.idleSince = undefined;
    return connection;
  }

  /** An agent in a trainer's episode ends only its own connection. */
  async close(connection: Connection, { grant }: Identity): Promise<void> {
    if (!grant) return connection.session.close();
    this.connectionsOf(grant).delete(connection);
    this.forget(connection);
  }

  private adopt(session: Session): Connection {
    const connection = new Connection(session.id, session.owner, session);
    this.byId.set(session.id, connection);
    session.onClose(() => this.forget(connection));
    return connection;
  }

  private connectionsOf(grant: Grant): Set<Connection> {
    const known = this.byGrant.get(grant);
    if (known) return known;
    const connections = new Set<Connection>();
    this.byGrant.set(grant, connections);
    grant.revoked.signal.addEventListener('abort', () => connections.forEach((each) => this.forget(each)));
    return connections;
  }

  private forget(connection: Connection): void {
    this.byId.delete(connection.id);
    connection.closeStream?.();
  }
}
