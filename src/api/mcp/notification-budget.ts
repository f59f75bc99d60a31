import type { ServerResponse } from 'node:http';
import { toJson } from '../../protocol/json.js';

const MAX_UNSENT_BYTES = 4 * 2 ** 20;
const OVERHEAD_BYTES = 200;

/** Bounds the notifications that wait on one request's stream. The SDKs would queue them without limit. */
export class NotificationBudget {
  private spent = 0;

  constructor(private readonly response: ServerResponse) {}

  /** Tells whether a notification that holds `data` may be sent. */
  admits(data: unknown): boolean {
    if (this.spent > MAX_UNSENT_BYTES || this.response.destroyed) return false;
    if (this.spent === 0) setImmediate(() => this.refill());
    this.spent += OVERHEAD_BYTES + (typeof data === 'string' ? data : toJson(data)).length;
    return true;
  }

  /** An SDK writes all that it has until the socket is full, so a socket with room means that nothing waits. */
  private refill(): void {
    if (this.response.writableNeedDrain) this.response.once('drain', () => setImmediate(() => this.refill()));
    else this.spent = 0;
  }
}
