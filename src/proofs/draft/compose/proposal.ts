import type { Step } from '../steps.js';

export const KINDS = ['change', 'chain', 'bulk', 'question', 'refusal'] as const;
export type Kind = (typeof KINDS)[number];

/** A task that has yet to be played. */
export interface Proposal {
  request: string;
  /** Its writes, or its answer. The lookups follow from them. */
  steps: Step[];
  /** The values that the request states, all of which a rewording must keep. */
  stated: string[];
  /** The same for two proposals that ask for the same thing in other words or values. */
  subject: string;
}
