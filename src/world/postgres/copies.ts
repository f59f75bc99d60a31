import { messageOf, OpenEnvError } from '../../protocol/errors.js';
import { outside } from '../world.js';
import { Cluster } from './cluster.js';
import { Copy, type CopyPlan, type Leftovers } from './copy.js';

/** How many copies are kept beyond those in use, so that a reset finds one ready while the last is being restored. */
const SPARES = 2;
/** The others wait here and not in PostgreSQL, so that none is made for a reset that has been given up. */
const MAX_MAKING = 4;

interface Waiter {
  resolve(copy: Copy): void;
  reject(error: unknown): void;
}

export interface Bounds {
  max: number;
  /** How long a copy beyond the spares is kept unused, or 0 for ever. */
  idleMs: number;
}

/** A bounded stock of copies of one template. They are made and restored while no reset waits for them. */
export class Copies {
  private readonly ready: Copy[] = [];
  private readonly waiting: Waiter[] = [];
  private readonly all = new Set<Copy>();
  /** One for each copy that is being made or restored. */
  private readonly preparing = new Set<Promise<void>>();
  private readonly dropping = new Set<Promise<void>>();
  private readonly idleTimers = new Map<Copy, NodeJS.Timeout>();
  private leased = 0;
  private making = 0;
  private isClosed = false;

  constructor(
    private readonly cluster: Cluster,
    readonly plan: CopyPlan,
    private readonly bounds: Bounds,
  ) {
    // An open episode's connections go last, since it may keep a setting or a temporary table on them.
    cluster.onFull = () => {
      const closeIdle = (copies: Iterable<Copy>) => [...copies].filter((copy) => copy.closeIdle()).length > 0;
      if (!closeIdle(this.ready)) closeIdle(this.all);
    };
  }

  /** Makes the first copies, so that a fault shows at start. */
  async warm(): Promise<void> {
    this.shelve(await this.make());
    this.serve();
  }

  take(waitMs: number, signal: AbortSignal): Promise<Copy> {
    return new Promise<Copy>((resolve, reject) => {
      const giveUp = (error: unknown) => {
        this.waiting.splice(this.waiting.indexOf(waiter), 1);
        waiter.reject(error);
      };
      const timer = setTimeout(() => giveUp(this.full()), waitMs);
      const cancel = () => giveUp(signal.reason);
      const settled =
        <T>(settle: (value: T) => void) =>
        (value: T) => (clearTimeout(timer), signal.removeEventListener('abort', cancel), settle(value));
      const waiter: Waiter = { resolve: settled(resolve), reject: settled(reject) };
      this.waiting.push(waiter);
      signal.addEventListener('abort', cancel);
      if (signal.aborted) cancel();
      else this.serve();
    });
  }

  give(copy: Copy, leftovers: Leftovers): void {
    this.leased--;
    if (this.isClosed) return;
    this.prepare(() =>
      copy.restore(this.plan, leftovers).then(
        () => copy,
        () => this.replace(copy),
      ),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const waiter of this.waiting.splice(0))
      waiter.reject(new OpenEnvError('unavailable', 'The server is shutting down.'));
    await Promise.all([...this.preparing, ...this.dropping]);
    for (const timer of this.idleTimers.values()) clearTimeout(timer);
    await Promise.all([...this.all].map((copy) => copy.drop()));
  }

  private serve(): void {
    for (let copy: Copy | undefined; this.waiting.length > 0 && (copy = this.ready.pop());) {
      clearTimeout(this.idleTimers.get(copy));
      this.idleTimers.delete(copy);
      const broken = copy.isUsable ? undefined : copy;
      if (broken) this.prepare(() => this.replace(broken));
      else {
        this.leased++;
        this.waiting.shift()?.resolve(copy);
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

  private prepare(job: () => Promise<Copy>): void {
    const preparing: Promise<void> = outside(job).then(
      (copy) => {
        this.preparing.delete(preparing);
        this.shelve(copy);
        this.serve();
      },
      (error: unknown) => {
        this.preparing.delete(preparing);
        // Each failure answers one reset, and nothing is tried again until there is another.
        if (this.waiting.length > this.preparing.size)
          this.waiting.shift()?.reject(
            new OpenEnvError('unavailable', `The episode's database can't be made: ${messageOf(error)}`, {
              publicMessage: 'The environment is not available.',
              logLevel: 'warn',
            }),
          );
        if (this.waiting.length > this.preparing.size) this.serve();
      },
    );
    this.preparing.add(preparing);
  }

  /** The newest is taken first, so those that a lighter load doesn't need stay unused until they expire. */
  private shelve(copy: Copy): void {
    this.ready.push(copy);
    const { idleMs } = this.bounds;
    if (idleMs > 0) this.idleTimers.set(copy, setTimeout(() => this.expire(copy), idleMs).unref());
  }

  private expire(copy: Copy): void {
    this.idleTimers.delete(copy);
    if (this.isClosed || this.ready.length <= SPARES) return;
    this.ready.splice(this.ready.indexOf(copy), 1);
    this.all.delete(copy);
    const dropping: Promise<void> = copy.drop().then(() => {
      this.dropping.delete(dropping);
      this.serve();
    });
    this.dropping.add(dropping);
  }

  private async make(): Promise<Copy> {
    this.making++;
    const copy = await Copy.of(this.cluster, this.plan.template).finally(() => this.making--);
    this.all.add(copy);
    return copy;
  }

  private async replace(copy: Copy): Promise<Copy> {
    this.all.delete(copy);
    await copy.drop();
    if (this.isClosed) throw new Error('the server is shutting down');
    return this.make();
  }

  private full(): OpenEnvError {
    return new OpenEnvError(
      'capacity',
      this.leased < this.bounds.max
        ? `No database copy was ready in time: PostgreSQL is still preparing ${this.preparing.size}, and ${this.waiting.length} resets wait for one.`
        : `The server is at capacity: ${this.leased} of ${this.bounds.max} database copies are in use (EpisodePool's max), and no other was ready in time.`,
      {
        data: { active_sessions: this.leased, max_sessions: this.bounds.max },
        headers: { 'Retry-After': '1' },
      },
    );
  }
}
