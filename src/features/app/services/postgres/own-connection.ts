import pLimit from 'p-limit';
import type pg from 'pg';
import type { Seat } from '../../../../world/postgres/budget.js';
import type { Connections } from '../../../../world/postgres/copy.js';
import type { Dialer } from './dialer.js';

/** The server's one connection to an episode's database. It keeps no state, and so ends whenever its slot is wanted. */
export class OwnConnection implements Connections {
  onLost?: (error: Error) => void;
  private readonly inTurn = pLimit(1);
  private open?: { client: pg.Client; seat: Seat };
  private isClosed = false;

  constructor(readonly dialer: Dialer) {}

  use<T>(job: (client: pg.ClientBase) => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      const { client, seat } = this.open ?? (await this.connect());
      seat.use();
      try {
        return await job(client);
      } finally {
        if (this.isClosed) this.end();
        else seat.rest(() => Promise.resolve(this.end()));
      }
    });
  }

  close(): void {
    this.isClosed = true;
    this.dialer.dismiss();
    this.end();
  }

  private async connect(): Promise<{ client: pg.Client; seat: Seat }> {
    if (this.isClosed) throw new Error('its database has been dropped');
    const [client, seat] = await this.dialer.open(async (client) => {
      client.on('error', (error) => this.onError(client, error));
      await client.connect().catch((error: unknown) => {
        client.connection.stream.destroy();
        throw error;
      });
      return client;
    });
    client.once('end', () => seat.free());
    return (this.open = { client, seat });
  }

  private onError(client: pg.Client, error: Error): void {
    if (this.open?.client !== client) return;
    this.end();
    this.onLost?.(error);
  }

  private end(): true {
    void this.open?.client.end();
    this.open = undefined;
    return true;
  }
}
