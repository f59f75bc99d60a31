import { outside } from '../world.js';
import type { Room } from './census.js';
import { isFull } from './cluster.js';

/** How long an idle backend is kept while nobody needs its slot. */
const IDLE_MS = 5000;
/** Within its turn, a database keeps a backend over this pause. Otherwise each query of a step would need a new one. */
const GRACE_MS = 200;
/** How long a database stays ahead of those that came after it. */
const TURN_MS = 3000;
const CENSUS_MS = 500;
const TICK_MS = 25;
/** Bounds how many are refused before the first refusal is heard. */
const MAX_OPENING = 8;
const REFUSAL_PAUSE_MS = 250;
/** Those that wait fail once no connection at all has been opened for this long. */
const STALL_MS = 60_000;

/** The backends of one database. */
export class Account {
  seats = 0;
  /** Its place in the queue. */
  ticket = 0;
  /** When its turn ends. Infinity until it has begun. */
  turnEndsAt = 0;
}

/** One backend's slot. */
export interface Seat {
  /** Says that the backend is idle. `release` is then asked to end it, and tells whether it will. */
  rest(release: () => Promise<boolean>): void;
  /** Takes `rest` back. */
  use(): void;
  /** Says that the backend has ended. */
  free(): void;
}

interface Waiter {
  account: Account;
  since: number;
  resolve(seat: Seat): void;
  reject(error: Error): void;
}

interface Resting {
  account: Account;
  since: number;
  release(): Promise<boolean>;
}

/**
 * Shares PostgreSQL's connections among many databases, by ending idle ones and making the rest wait in turn.
 * Every slot may be in a transaction that waits for a second connection. So some are reserved for one database
 * at a time, which can then finish.
 */
export class Budget {
  private room: Room = { limit: 0, shared: 0, bound: '' };
  private readonly seats = new Set<Seat>();
  /** The least recently used is first. */
  private readonly resting = new Map<Seat, Resting>();
  private readonly leaving = new Set<Seat>();
  private waiting: Waiter[] = [];
  /** Who may use the reserve, and how many seats it had before. */
  private favoured?: { account: Account; seats: number; until: number };
  private opening = 0;
  private tickets = 0;
  private openedAt = 0;
  private pausedUntil = 0;
  private censusAt = -Infinity;
  private census?: Promise<void>;
  private timer?: { dueAt: number; handle: NodeJS.Timeout };

  constructor(private readonly count: () => Promise<Room>) {}

  /** Runs `connect` once there is a slot for it, and again if PostgreSQL is full after all. */
  async open<T>(account: Account, connect: () => Promise<T>): Promise<[T, Seat]> {
    for (const since = performance.now(); ;) {
      const seat = await this.take(account, since);
      try {
        const connection = await connect();
        this.openedAt = performance.now();
        return [connection, seat];
      } catch (error) {
        if (isFull(error)) this.pause();
        seat.free();
        if (!isFull(error)) throw error;
      } finally {
        this.opening--;
        this.serve();
      }
    }
  }

  /** Fails what waits for a database that is no longer wanted. */
  dismiss(account: Account): void {
    this.reject((waiter) => waiter.account === account, 'its database has been dropped');
  }

  private take(account: Account, since: number): Promise<Seat> {
    if (account.turnEndsAt < performance.now()) {
      account.ticket = ++this.tickets;
      account.turnEndsAt = Infinity;
    }
    return new Promise((resolve, reject) => {
      const before = this.waiting.findLastIndex((waiter) => waiter.account.ticket <= account.ticket);
      this.waiting.splice(before + 1, 0, { account, since, resolve, reject });
      this.serve();
    });
  }

  private serve(): void {
    const now = performance.now();
    if (this.seats.size + this.waiting.length === 0) return;
    if (now - this.censusAt >= CENSUS_MS) this.recount();
    // After a quiet time, the last census says nothing of now.
    const mayOpen = now >= this.pausedUntil && now - this.censusAt < 2 * CENSUS_MS;
    this.evict(now);
    for (let waiter; mayOpen && this.opening < MAX_OPENING && (waiter = this.next(now));)
      this.grant(waiter, now);
    if (now - this.openedAt > STALL_MS)
      this.reject(
        ({ since }) => now - since > STALL_MS,
        `no connection to PostgreSQL came free in ${STALL_MS / 1000} s. Raise ${this.room.bound}, or open fewer episodes`,
      );
    this.serveIn(this.waiting.length > 0 ? TICK_MS : CENSUS_MS, now);
  }

  private next(now: number): Waiter | undefined {
    const { seats, room, waiting, favoured } = this;
    if (seats.size < room.shared) return waiting[0];
    if (seats.size >= room.limit) return undefined;
    if (favoured) {
      const own = waiting.find(({ account }) => account === favoured.account);
      const hasReserve = favoured.account.seats > favoured.seats;
      if (now < favoured.until ? own || hasReserve : own && hasReserve) return own;
    }
    if (this.resting.size + this.leaving.size + this.opening > 0) return undefined;
    const waiter = waiting.find(({ account }) => account.seats > 0) ?? waiting[0];
    // One that keeps what it has got, as by LISTEN, must not keep the reserve from the others for ever.
    this.favoured = waiter && { account: waiter.account, seats: waiter.account.seats, until: now + TURN_MS };
    return waiter;
  }

  private grant(waiter: Waiter, now: number): void {
    const { account } = waiter;
    const seat: Seat = {
      rest: (release) => {
        if (!this.seats.has(seat)) return;
        this.resting.delete(seat);
        this.resting.set(seat, { account, since: performance.now(), release });
        if (this.waiting.length > 0) this.serve();
      },
      use: () => void this.resting.delete(seat),
      free: () => {
        if (!this.seats.delete(seat)) return;
        account.seats--;
        this.resting.delete(seat);
        this.leaving.delete(seat);
        this.serve();
      },
    };
    this.waiting.splice(this.waiting.indexOf(waiter), 1);
    this.seats.add(seat);
    this.opening++;
    account.seats++;
    account.turnEndsAt = Math.min(account.turnEndsAt, now + TURN_MS);
    waiter.resolve(seat);
  }

  private evict(now: number): void {
    for (const [seat, resting] of this.resting) {
      const wanted = Math.min(this.waiting.length, MAX_OPENING);
      const isShort = this.seats.size - this.leaving.size + wanted > this.room.shared;
      const idleMs = now - resting.since;
      if (!isShort && idleMs < IDLE_MS) return;
      if (idleMs < GRACE_MS && now < resting.account.turnEndsAt) continue;
      this.resting.delete(seat);
      this.leaving.add(seat);
      void outside(() => resting.release()).then((isEnding) => isEnding || this.leaving.delete(seat));
    }
  }

  /** Someone else has taken slots since the last census. */
  private pause(): void {
    this.pausedUntil = performance.now() + REFUSAL_PAUSE_MS;
    this.recount();
  }

  /** Where it fails, the connections that are then tried say why. */
  private recount(): void {
    this.census ??= outside(this.count)
      .catch(() => ({ ...this.room, limit: Math.max(this.room.limit, 1) }))
      .then((room) => {
        this.room = room;
        this.censusAt = performance.now();
        this.census = undefined;
        this.serve();
      });
  }

  private reject(isMeant: (waiter: Waiter) => boolean, cause: string): void {
    for (const waiter of this.waiting.filter(isMeant)) waiter.reject(new Error(cause));
    this.waiting = this.waiting.filter((waiter) => !isMeant(waiter));
  }

  private serveIn(delayMs: number, now: number): void {
    if (this.timer && this.timer.dueAt <= now + delayMs) return;
    clearTimeout(this.timer?.handle);
    const tick = () => {
      this.timer = undefined;
      this.serve();
    };
    this.timer = { dueAt: now + delayMs, handle: outside(() => setTimeout(tick, delayMs).unref()) };
  }
}
