import type { Fields, ResetOptions } from '../../protocol/wire.js';
import type { Round, Script } from '../unlike-fresh.js';

export interface CheckOptions {
  episodes: number;
  steps: number;
  maxTasks?: number;
  pass: number;
  parity?: boolean;
}

/** An episode as it was played. `seen[0]` is what the reset gave, and `seen[n]` what action n gave. */
export interface Played {
  reset: ResetOptions;
  actions: Fields[];
  seen: Fields[];
}

/** What the tasks' solutions showed. Each list has faults. */
export interface SolutionFaults {
  tried: number;
  solvable: string[];
  /** These two are absent where no resource reports changes. */
  strict?: string[];
  fair?: string[];
  farming: string[];
  overlap: string[];
  /** Tasks on which `strict` could not be tried. */
  unproved: string[];
  /** A few solutions, to be played again. */
  samples: Played[];
}

/** What some episodes gave in clones of the application, or why episodes are none. */
export type Cloning = { scripts: Script[]; round: Round } | { whyNot: string };

export interface Exploration {
  name: string;
  played: Played[];
  /** Values that don't fit their declared schema. */
  misfits: string[];
  /** Hooks that threw, which ends an episode in an error. */
  failures: string[];
  /** Tools that threw something other than a `ToolError`. */
  exceptions: string[];
  /** Tools of which no call succeeded. */
  unreached: string[];
  modeDifferences: string[];
  /** Where production's tools are not those of simulation. */
  disparities: string[];
  /** Absent where an episode can't be finished without acting. */
  idle?: { tried: number; passed: string[] };
  /** Absent where the tasks have no `solution`. */
  solutions?: SolutionFaults;
  /** How to bring up to date the tasks whose answers have no version. */
  olderTasks: string[];
  /** Whether an application's process serves several episodes. */
  reuses: boolean;
  /** Absent where there is no application. */
  cloning?: Cloning;
}

/** What one probe is asked to do. Each runs in a process of its own, so that none sees another's leftovers. */
export type Job = {
  environment?: string;
  /** Replaces these of the option `app`. */
  app?: { reuse?: boolean; clone?: boolean; max?: number };
} & (
  | { kind: 'explore'; options: CheckOptions }
  | { kind: 'repeat' | 'interleave'; played: Played[] }
  | { kind: 'scripts'; scripts: Script[] }
);
