import { createHash } from 'node:crypto';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { xoroshiro128plusFromState } from 'pure-rand/generator/xoroshiro128plus';
import type { RandomGenerator } from 'pure-rand/types/RandomGenerator';
import type { Seed } from '../protocol/wire.js';

/** Seeded random numbers. A seed gives the same sequence in every release. */
export interface Rng {
  /** An integer from `min` to `max`, both included. */
  int(min: number, max: number): number;
  /** A number from 0 up to, but not including, 1. */
  float(): number;
  pick<T>(items: readonly T[]): T;
  /** A shuffled copy. */
  shuffle<T>(items: readonly T[]): T[];
}

export class SeededRng implements Rng {
  private generator?: RandomGenerator;

  constructor(private readonly seed: Seed | string) {}

  int(min: number, max: number): number {
    if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max) || min > max) {
      throw new RangeError(`rng.int needs integers with min <= max, not ${min} and ${max}`);
    }
    return uniformInt(this.source(), min, max);
  }

  float(): number {
    return uniformFloat64(this.source());
  }

  pick<T>(items: readonly T[]): T {
    if (items.length === 0) throw new RangeError('rng.pick needs at least one item');
    return items[this.int(0, items.length - 1)] as T;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const copy = [...items];
    for (let i = copy.length - 1; i > 0; i--) {
      const j = this.int(0, i);
      [copy[i], copy[j]] = [copy[j] as T, copy[i] as T];
    }
    return copy;
  }

  save(): readonly number[] {
    return this.source().getState();
  }

  load(state: readonly number[]): void {
    this.generator = xoroshiro128plusFromState(state);
  }

  private source(): RandomGenerator {
    if (this.generator) return this.generator;
    // The hash keeps all 64 bits, and gives neighbouring seeds unrelated sequences.
    const digest = createHash('sha256').update(String(this.seed)).digest();
    return (this.generator = xoroshiro128plusFromState([0, 4, 8, 12].map((at) => digest.readInt32BE(at))));
  }
}

/** A generator of your own, for work outside an episode, such as making tasks. */
export function createRng(seed: Seed | string): Rng {
  return new SeededRng(seed);
}
