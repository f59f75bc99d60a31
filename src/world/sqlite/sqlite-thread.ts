import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../protocol/errors.js';
import type { FromSqlite, ToSqlite } from './messages.js';

// By way of the package's root, so that it is the same file from src/ as from dist/.
const ENTRY = new URL('../../../dist/world/sqlite/sqlite-main.js', import.meta.url);

/** SQLite's thread, as the server's own sees it. */
export class SqliteThread {
  private readonly worker = new Worker(ENTRY, { execArgv: [] });
  private readonly waiting: ((reply: FromSqlite) => void)[] = [];
  private gone?: FromSqlite;

  constructor() {
    const lose = (message: string) => {
      this.gone ??= { error: { message, isBusy: false, at: 0 } };
      for (const resolve of this.waiting.splice(0)) resolve(this.gone);
    };
    this.worker
      .on('error', (error) => lose(messageOf(error)))
      .on('exit', () => lose('the database is closed'));
    this.worker.on('message', (reply: FromSqlite) => {
      this.waiting.shift()?.(reply);
      if (this.waiting.length === 0) this.worker.unref();
    });
  }

  ask(...messages: ToSqlite[]): Promise<FromSqlite> {
    if (this.gone) return Promise.resolve(this.gone);
    this.worker.postMessage(messages);
    this.worker.ref();
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  async close(): Promise<void> {
    if (this.gone) return;
    const exited = once(this.worker, 'exit');
    await this.ask({ type: 'close' });
    this.worker.ref();
    await exited;
  }
}
