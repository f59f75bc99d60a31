import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Caller } from '../../authoring/hooks.js';
import { OpenEnvError } from '../../protocol/errors.js';

const MIN_AT_ONCE = 16;
const MAX_AT_ONCE = 256;
const MAX_WAITING = 10_000;
const MAX_WAIT_MS = 30_000;
/** How long a token waits while every lookup ahead of it fails. */
const MAX_OUTAGE_WAIT_MS = 5000;
/** Failures don't count against the address, so this pause is what limits their rate. */
const PAUSE_AFTER_FAILURE_MS = 250;

export function loginUnavailable(message: string): OpenEnvError {
  return new OpenEnvError('unavailable', message, { headers: { 'Retry-After': '5' } });
}

const overloaded = () => loginUnavailable('Tokens are arriving faster than they can be looked up.');

/** One address's lookups of new tokens. More run at once while they find users, and fewer when they don't. */
export class LookupQueue {
  private readonly inTurn = pLimit(MIN_AT_ONCE);
  private size = 0;
  private answeredAt = -Infinity;

  /** `admit` is called as each lookup leaves the queue, and throws to refuse it. */
  constructor(
    private readonly admit: () => void,
    private readonly onEmpty: () => void,
  ) {}

  add(lookUp: () => Promise<Caller | undefined>): Promise<Caller | undefined> {
    if (this.size >= MAX_WAITING) return Promise.reject(overloaded());
    const arrivedAt = performance.now();
    this.size++;
    return new Promise((resolve, reject) => {
      this.inTurn(() => {
        this.requireTimely(arrivedAt);
        this.admit();
        const lookup = lookUp();
        resolve(lookup);
        return this.follow(lookup);
      })
        .finally(() => {
          if (--this.size === 0) this.onEmpty();
        })
        .catch(reject);
    });
  }

  private requireTimely(arrivedAt: number): void {
    const now = performance.now();
    const unansweredMs = now - Math.max(arrivedAt, this.answeredAt);
    if (now - arrivedAt > MAX_WAIT_MS || unansweredMs > MAX_OUTAGE_WAIT_MS) throw overloaded();
  }

  /** Resolves when the lookup's place is free for the next. */
  private async follow(lookup: Promise<Caller | undefined>): Promise<void> {
    const { inTurn } = this;
    try {
      const caller = await lookup;
      this.answeredAt = performance.now();
      inTurn.concurrency = caller
        ? Math.min(MAX_AT_ONCE, inTurn.concurrency + 1)
        : Math.max(MIN_AT_ONCE, Math.floor(inTurn.concurrency / 2));
    } catch {
      inTurn.concurrency = MIN_AT_ONCE;
      await sleep(PAUSE_AFTER_FAILURE_MS, undefined, { ref: false });
    }
  }
}
