import type pg from 'pg';
import { ownSocket } from '../../../../world/connections.js';
import { Account, type Budget, type Seat } from '../../../../world/postgres/budget.js';
import type { Cluster } from '../../../../world/postgres/cluster.js';
import { outside } from '../../../../world/world.js';
import type { ServiceHost } from '../service.js';
import type { CancelKey } from './backend.js';
import { cancelRequest } from './wire.js';

/** Opens every connection to one database, the server's and the application's, within the budget. */
export class Dialer {
  private readonly account = new Account();

  constructor(
    private readonly cluster: Cluster,
    private readonly budget: Budget,
    readonly database: string,
    private readonly host: Pick<ServiceHost, 'waitFor'>,
  ) {}

  /** A client that has yet to connect. */
  newClient(): pg.Client {
    return this.cluster.clientOf(this.database);
  }

  /** `connect` may run more than once. Its caller must free the seat once the connection has closed. */
  open<T>(connect: (client: pg.Client) => Promise<T>): Promise<[T, Seat]> {
    const opening = outside(() => this.budget.open(this.account, () => connect(this.newClient())));
    return this.host.waitFor('a connection to PostgreSQL', opening);
  }

  /** Fails the connections that still wait. */
  dismiss(): void {
    this.budget.dismiss(this.account);
  }

  /** Cancels a backend's query. PostgreSQL takes this with no sign-in, no TLS and no slot. */
  interrupt(key: CancelKey): void {
    const { host, port } = this.newClient();
    const address = host.startsWith('/') ? { path: `${host}/.s.PGSQL.${port}` } : { host, port };
    ownSocket()
      .on('error', () => {})
      .connect(address)
      .end(cancelRequest(key))
      .resume();
  }
}
