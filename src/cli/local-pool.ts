import { loadEnvironment } from '../assembly/load-environment.js';
import { openPool, type OpenPool } from '../assembly/open-pool.js';
import { surviveStrayErrors } from '../assembly/stray-errors.js';
import type { Settings } from '../config/settings.js';

/** Runs the settings' environment in the command's own process, which survives stray errors as a server does. */
export async function openLocalPool(
  settings: Settings,
  options?: Parameters<typeof openPool>[2],
): Promise<OpenPool> {
  const opened = await openPool(await loadEnvironment(settings.environment), settings, options);
  surviveStrayErrors(opened.pool.served.log);
  return opened;
}
