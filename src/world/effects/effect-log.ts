import type { Phase } from '../phase.js';

/** What one effect gave or threw. `value` and `types` are superjson's, so a `Date` stays one. */
export interface EffectRecord {
  name: string;
  phase: Phase;
  /** Tells apart effects of one name that may start in any order. */
  key?: string;
  value?: unknown;
  types?: unknown;
  threw?: 'ToolError' | 'HttpException' | 'Error' | 'value';
}

/** One step's effects. */
export interface EffectLog {
  /** In a replay or fork: those of the record that are still to be taken. */
  recorded?: EffectRecord[];
  /** In the order in which they began. One that has not ended has no `value`. */
  made?: EffectRecord[];
  /** Set by a resource where the step counts as a tool error, even though its call may have succeeded. */
  isToolError?: boolean;
  /** Set by a resource where the policy's action has ended the episode. The step is then the last, and is scored. */
  endReason?: 'crashed' | 'timeout' | 'finished';
}

/** Those that have ended, or undefined where there are none. */
export function effectsIn({ made }: EffectLog): EffectRecord[] | undefined {
  const ended = made?.filter((each) => 'value' in each);
  return ended?.length ? ended : undefined;
}
