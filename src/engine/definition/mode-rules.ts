import type { Mode } from '../../protocol/wire.js';

/** All that differs between an episode in simulation and an instance in production. */
export interface ModeRules {
  /** Whether `reset`, `step`, `score` and `snapshot` run, and `maxSteps` and the action `finish` apply. */
  readonly hasEpisodes: boolean;
  readonly refusedResetOptions: readonly string[];
  /** How the trajectory ends where its instance is closed before a step has ended it. */
  readonly unfinished: 'abandoned' | 'closed';
  /** Whether a deadline, a cancellation or a failed turn ends the episode, or only that call. */
  readonly interruptionEnds: boolean;
  /** Whether the next call gets a new instance, after one has lost its worker or a resource. */
  readonly replacesBrokenInstance: boolean;
}

export const MODE_RULES: Record<Mode, ModeRules> = {
  simulation: {
    hasEpisodes: true,
    refusedResetOptions: [],
    unfinished: 'abandoned',
    interruptionEnds: true,
    replacesBrokenInstance: false,
  },
  production: {
    hasEpisodes: false,
    refusedResetOptions: ['split', 'index', 'task', 'fork_from', 'fork_step'],
    unfinished: 'closed',
    interruptionEnds: false,
    replacesBrokenInstance: true,
  },
};
