/** For each message of a client that gets a reply, the types of the backend's message that ends that reply. */
const LAST_REPLY: Record<string, string> = {
  Q: 'Z',
  S: 'Z',
  F: 'Z',
  P: '1',
  B: '2',
  C: '3',
  D: 'Tn',
  E: 'CIs',
};

/** Marks a message of the proxy's own, whose reply the client must not get. */
interface Own {
  hidesError?: boolean;
  onDone?(): void;
}

/** Follows which replies a backend still owes on one connection, by the types of the messages in both directions. */
export class RepliesOwed {
  /** The messages that have yet to be answered. */
  private queue: { type: string; own?: Own }[] = [];
  /** How many at the queue's end the backend may hold back, since no Sync or Flush has followed them. */
  private unflushed = 0;
  /** After an error, the backend ignores all up to the next Sync. */
  private isSkipping = false;
  /** In a COPY FROM, the backend waits for the client. */
  private isCopying = false;

  get isPending(): boolean {
    return !this.isCopying && this.queue.length > this.unflushed;
  }

  /** Whether nothing is owed, and no series of messages has been left open. */
  isAtRest = true;

  sent(type: string, own?: Own): void {
    if (type === 'c' || type === 'f') this.isCopying = false;
    if (this.isCopying) return;
    if (type === 'S') this.isSkipping = false;
    if (this.isSkipping) return;
    if (type in LAST_REPLY) {
      this.queue.push({ type, own });
      this.unflushed++;
      this.isAtRest = false;
    }
    if (/^[QSFH]$/.test(type)) this.unflushed = 0;
  }

  /** Tells whether the client is to get the message. */
  received(type: string): boolean {
    const [first] = this.queue;
    if (first === undefined) return true;
    const isLast = (LAST_REPLY[first.type] as string).includes(type);
    if (type === 'G' || type === 'W') this.beginCopy();
    else if (type === 'E') this.fail(first.type);
    else if (isLast) {
      this.queue.shift();
      first.own?.onDone?.();
      this.isAtRest = type === 'Z' && this.queue.length === 0;
    }
    this.unflushed = Math.min(this.unflushed, this.queue.length);
    return !first.own || !(isLast || (type === 'E' && first.own.hidesError));
  }

  /** The backend ignores a Sync that was sent with the COPY. The client sends another after its data. */
  private beginCopy(): void {
    this.isCopying = true;
    this.queue = this.queue.slice(0, 1);
  }

  private fail(first: string): void {
    this.isCopying = false;
    if (LAST_REPLY[first] === 'Z') return;
    const sync = this.queue.findIndex(({ type }) => type === 'S');
    this.isSkipping = sync < 0;
    this.queue = sync < 0 ? [] : this.queue.slice(sync);
  }
}
