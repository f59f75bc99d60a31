import type { ToolFailure } from '../../protocol/wire.js';

/** With its answers, all that decides what a run does. */
export interface Source {
  code: string;
  tools: string[];
  /** Four 32-bit words, for `Math.random`. */
  seed: number[];
  now: number;
}

/** What a tool gave, and when. `data` is JSON text. */
export interface Answer {
  data?: string;
  failure?: ToolFailure;
  now: number;
}

/** Why the code no longer runs. `args` and `data` are JSON text. */
export type Pause =
  | { type: 'call'; name: string; args: string }
  | { type: 'returned'; data?: string }
  | { type: 'failed'; message: string }
  | { type: 'over'; limit: 'time' | 'memory' };

/** Runs the code up to its next pause, for at most `ms`. */
export type Advance = { ms: number } & ({ source: Source; memoryMb: number } | { answer: Answer });

export interface Advanced {
  pause: Pause;
  /** All that the code has logged so far. */
  log: string;
  ms: number;
}

/** With no `advance`, the run is over. */
export interface ToThread {
  id: number;
  advance?: Advance;
}
