import { atCapacity, messageOf, OpenEnvError } from '../protocol/errors.js';
import { outside } from './world.js';

/** How many items are kept beyond those in use, so that a reset finds one ready while the last is being restored. */
const SPARES = 2;
/** The others wait here, so that none is made for a reset that has been given up. */
const MAX_MAKING = 4;
/** The longest that a reset waits while every item is in use. */
const MAX_WAIT_AT_CAPACITY_MS = 10_000;

export interface Pooled {
  readonly isUsable: boolean;
  /** Never rejects. */
  drop(): Promise<void>;
}

export interface Supply<Item> {
  make(): Promise<Item>;
  /** For messages: what an episode gets, the items in the plural, and the option that bounds them. */
  names: { part: string; items: string; max: string };
}

export interface Bounds {
  max: number;
  /** How long an item beyond the spares is kept unused, or 0 for ever. */
  idleMs: number;
}

interface Waiter<Item> {
  resolve(item: Item): void;
  reject(error: unknown): void;
}

/** A bounded pool of what episodes use in turn, such as database copies. They are made and restored while no reset waits. */
export class Pool<Item extends Pooled> {
  readonly ready: Item[] = [];
  readonly all = new Set<Item>();
  private readonly waiting: Waiter<Item>[] = [];
  /** One for each item that is being made or restored. */
  private readonly preparing = new Set<Promise<void>>();
  private readonly dropping = new Set<Promise<void>>();
  private readonly idleTimers = new Map<Item, NodeJS.Timeout>();
  private leased = 0;
  private making = 0;
  private isClosed = false;

  constructor(
    private readonly supply: Supply<Item>,
    private readonly bounds: Bounds,
  ) {}

  /** Makes the first items, so that a fault shows at start. */
  async warm(): Promise<void> {
    this.add(await this.supply.make());
  }

  /** Takes an item that was made before the pool was. */
  add(item: Item): void {
    this.all.add(item);
    this.keepReady(item);
    this.serve();
  }

  take(waitMs: number, signal: AbortSignal): Promise<Item> {
    return new Promise<Item>((resolve, reject) => {
      const giveUp = (error: unknown) => {
        this.waiting.splice(this.waiting.indexOf(waiter), 1);
        waiter.reject(error);
      };
      const isAtCapacity = this.leased >= this.bounds.max;
      const timer = setTimeout(
        () => giveUp(this.full()),
        Math.min(waitMs, isAtCapacity ? MAX_WAIT_AT_CAPACITY_MS : Infinity),
      );
      const cancel = () => giveUp(signal.reason);
      const settled =
        <T>(settle: (value: T) => void) =>
        (value: T) => {
          clearTimeout(timer);
          signal.removeEventListener('abort', cancel);
          settle(value);
        };
      const waiter: Waiter<Item> = { resolve: settled(resolve), reject: settled(reject) };
      this.waiting.push(waiter);
      signal.addEventListener('abort', cancel);
      if (signal.aborted) cancel();
      else this.serve();
    });
  }

  /** Takes an item back. Where `restore` rejects, a new item takes its place. */
  give(item: Item, restore: () => Promise<void>): void {
    this.leased--;
    if (this.isClosed) return;
    this.prepare(() =>
      restore().then(
        () => item,
        () => this.replace(item),
      ),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const waiter of this.waiting.splice(0))
      waiter.reject(new OpenEnvError('unavailable', 'The server is shutting down.'));
    await Promise.all([...this.preparing, ...this.dropping]);
    for (const timer of this.idleTimers.values()) clearTimeout(timer);
    await Promise.all([...this.all].map((item) => item.drop()));
  }

  private serve(): void {
    while (this.waiting.length > 0 && this.ready.length > 0) {
      const item = this.ready.pop() as Item;
      clearTimeout(this.idleTimers.get(item));
      this.idleTimers.delete(item);
      if (!item.isUsable) this.prepare(() => this.replace(item));
      else {
        this.leased++;
        this.waiting.shift()?.resolve(item);
      }
    }
    const wanted = Math.min(this.bounds.max - this.dropping.size, this.leased + this.waiting.length + SPARES);
    while (
      !this.isClosed &&
      this.making < MAX_MAKING &&
      this.leased + this.ready.length + this.preparing.size < wanted
    )
      this.prepare(() => this.make());
  }

  private prepare(job: () => Promise<Item>): void {
    const preparing: Promise<void> = outside(job).then(
      (item) => {
        this.preparing.delete(preparing);
        this.keepReady(item);
        this.serve();
      },
      (error: unknown) => {
        this.preparing.delete(preparing);
        // Each failure answers one reset, and nothing is tried again until there is another.
        if (this.waiting.length > this.preparing.size)
          this.waiting.shift()?.reject(
            new OpenEnvError(
              'unavailable',
              `The episode's ${this.supply.names.part} can't be made: ${messageOf(error)}`,
              {
                publicMessage: 'The environment is not available.',
                logLevel: 'warn',
              },
            ),
          );
        if (this.waiting.length > this.preparing.size) this.serve();
      },
    );
    this.preparing.add(preparing);
  }

  /** The newest is taken first, so those that a lighter load doesn't need stay unused until they expire. */
  private keepReady(item: Item): void {
    this.ready.push(item);
    const { idleMs } = this.bounds;
    if (idleMs > 0) this.idleTimers.set(item, setTimeout(() => this.expire(item), idleMs).unref());
  }

  private expire(item: Item): void {
    this.idleTimers.delete(item);
    if (this.isClosed || this.ready.length <= SPARES) return;
    this.ready.splice(this.ready.indexOf(item), 1);
    this.all.delete(item);
    const dropping: Promise<void> = item.drop().then(() => {
      this.dropping.delete(dropping);
      this.serve();
    });
    this.dropping.add(dropping);
  }

  private async make(): Promise<Item> {
    this.making++;
    const item = await this.supply.make().finally(() => this.making--);
    this.all.add(item);
    return item;
  }

  private async replace(item: Item): Promise<Item> {
    this.all.delete(item);
    await item.drop();
    if (this.isClosed) throw new Error('the server is shutting down');
    return this.make();
  }

  private full(): OpenEnvError {
    const { items, max } = this.supply.names;
    return atCapacity(
      this.leased < this.bounds.max
        ? `None of the ${items} was ready in time: ${this.preparing.size} are still being prepared, and ${this.waiting.length} resets wait for one.`
        : `The server is at capacity: ${this.leased} of ${this.bounds.max} ${items} are in use (${max}), and no other was ready in time.`,
      this.leased,
      this.bounds.max,
    );
  }
}
