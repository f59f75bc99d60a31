import { atCapacity } from '../protocol/errors.js';

/** Holds the episodes that have one resource to its `capacity`. */
export class Slots {
  private taken = 0;
  private readonly closing = new Set<Promise<void>>();

  constructor(
    private readonly name: string,
    private readonly capacity: number,
  ) {}

  /** Waits only for an episode that is closing already. Otherwise a full resource refuses at once. */
  async open<Value>(start: () => Promise<Value>): Promise<Value> {
    while (this.taken >= this.capacity && this.closing.size > 0) await Promise.race(this.closing);
    const { taken, capacity, name } = this;
    if (taken >= capacity)
      throw atCapacity(
        `The server is at capacity: ${taken} of ${capacity} episodes have ${name} open (its capacity).`,
        taken,
        capacity,
      );
    this.taken++;
    try {
      return await start();
    } catch (error) {
      this.taken--;
      throw error;
    }
  }

  /** Frees a slot once `ending` has settled, whether or not it succeeds. */
  close(ending: Promise<void>): Promise<void> {
    const free = () => {
      this.taken--;
      this.closing.delete(freeing);
    };
    const freeing: Promise<void> = ending.then(free, free);
    this.closing.add(freeing);
    return ending;
  }
}
