import { existsSync } from 'node:fs';
import { loadSettings } from '../config/load-settings.js';
import type { Settings } from '../config/settings.js';
import { StartupError } from '../protocol/errors.js';
import { sqlitePathOf } from '../trajectories/store/open-database.js';

/** A command may share a store with a server whose limits it doesn't know, so it removes nothing. */
export const AS_GUEST = { OPENENV_MODE: 'simulation', OPENENV_RETENTION_DAYS: 0, OPENENV_RETENTION_MB: 0 };

/** The settings of a command that reads a store, which must exist. */
export async function settingsWithStore(
  store?: string,
  environment?: string,
): Promise<[Settings, url: string]> {
  const settings = await loadSettings({
    ...AS_GUEST,
    ...(store !== undefined && { OPENENV_STORE: store, OPENENV_STORE_FILE: '' }),
    OPENENV_ENVIRONMENT: environment,
  });
  const url = settings.storeUrl;
  if (!url) throw new StartupError('OPENENV_STORE is off. Name a store with --store.');
  const path = sqlitePathOf(url);
  if (path && !existsSync(path))
    throw new StartupError(`There is no store at ${path}. Name one with --store.`);
  return [settings, url];
}
