import type { Change } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import { joinChanges } from '../../authoring/changes/join-changes.js';
import type { Services } from './services/services.js';

/** What one episode has changed in all of its services. */
export class ChangeLog {
  /** Mail and outbound calls, in the order in which they were sent. */
  private sent: Change[] = [];
  /** The changes up to each time that counting was paused. Unset until the reset is over. */
  private earlier?: Change[][];
  private isCounting = true;
  private isClosed = false;
  /** The last pause in counting. */
  private pause?: Promise<unknown>;

  constructor(private readonly services: Services) {}

  record(table: string, row: Fields): void {
    if (this.isCounting) this.sent.push({ table, before: null, after: row });
  }

  async baseline(): Promise<void> {
    this.sent = [];
    this.earlier = [];
    await this.services.baseline();
  }

  async changes(): Promise<Change[]> {
    await this.pause;
    const periods = [...(this.earlier ?? []), await this.services.changes()];
    const stored = joinChanges(periods, (table) => this.services.keysOf(table)?.keyNames);
    const isRow = ({ table }: Change) => !table.startsWith('@');
    return [...stored.filter(isRow), ...structuredClone(this.sent), ...stored.filter((each) => !isRow(each))];
  }

  /** Excludes what `job` writes and sends from `changes`. */
  uncounted<T>(job: () => Promise<T>): Promise<T> {
    const running = this.withoutCounting(job);
    this.pause = running.catch(() => undefined);
    return running;
  }

  close(): void {
    this.isClosed = true;
  }

  private async withoutCounting<T>(job: () => Promise<T>): Promise<T> {
    const { earlier } = this;
    const before = earlier && (await this.services.changes());
    this.isCounting = false;
    try {
      return await job();
    } finally {
      this.isCounting = true;
      // The services may serve another episode by now.
      if (before && !this.isClosed) {
        await this.services.baseline();
        earlier.push(before);
      }
    }
  }
}
