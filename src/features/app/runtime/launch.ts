import { existsSync, realpathSync } from 'node:fs';
import type { Settings } from '../../../config/settings.js';
import { StartupError } from '../../../protocol/errors.js';
import type { AppPlan } from '../options.js';
import { commandsOf, type Command } from './commands.js';
import type { EnclosureSource } from './enclosure.js';
import { KOFFI, PRELOAD } from './preload-files.js';
import { Unconfined } from './unconfined.js';

/** A short deadline for steps must leave an application the time to start. */
const MIN_START_TIMEOUT_S = 10;

/** What all runs of one environment's application have in common. */
export interface Launch {
  options: AppPlan;
  commands: Command[];
  /** The clock's start, where the environment has a clock. */
  startMs?: number;
  startTimeoutS: number;
  /** Fires when the server stops. */
  stopping: AbortSignal;
}

/** Stops the start where the application's commands can't be run. */
export function launchOf(
  given: AppPlan,
  settings: Settings,
  stopping: AbortSignal,
  startMs?: number,
): Launch {
  if (!existsSync(given.cwd)) throw new StartupError(`app.cwd does not exist: ${given.cwd}`);
  const options = { ...given, cwd: realpathSync(given.cwd) };
  const startTimeoutS = Math.max(settings.stepTimeoutS, MIN_START_TIMEOUT_S);
  return { options, commands: commandsOf(options), startMs, startTimeoutS, stopping };
}

export async function enclosuresFor({ options }: Launch): Promise<EnclosureSource> {
  if (options.unconfined) return { open: (folder) => Unconfined.open(folder) };
  return (await import('./boundary/source.js')).boundarySource(options, [PRELOAD, KOFFI]);
}
