import { Mount } from '../api/http/mount.js';
import { joinPaths } from '../api/http/nest-routes.js';
import { environmentOptionsOf, type EnvironmentClass } from '../authoring/decorators.js';
import { loadSettings, type SettingValues } from '../config/load-settings.js';
import { Settings } from '../config/settings.js';
import { quote, StartupError } from '../protocol/errors.js';
import type { Mode } from '../protocol/wire.js';
import { CoreModule } from './core.module.js';
import { loadEnvironment, sourcesOf } from './load-environment.js';

export interface AppOptions {
  /** The class, a built-in's name or a file's path. It replaces `OPENENV_ENVIRONMENT`, and may list several as that does. */
  environment?: EnvironmentClass | string;
  /** Replaces environment variables, by name, for this server alone. */
  settings?: SettingValues;
  /** Puts every route and socket under this path, such as `/shop`. */
  path?: string;
  /** Decorators for our controllers, such as the one that a global guard of yours lets through. */
  decorators?: ClassDecorator[];
}

/** One mount for each environment that the options or the settings name. */
export async function planMounts(
  mode: Mode | undefined,
  options: AppOptions,
): Promise<{ mode: Mode; mounts: Mount[]; hasModel: boolean }> {
  const { environment, decorators = [] } = options;
  const path = checkOptions(options);
  const settings = await loadSettings({
    ...options.settings,
    ...(mode !== undefined && { OPENENV_MODE: mode }),
    ...(typeof environment === 'string' && { OPENENV_ENVIRONMENT: environment }),
  });
  const plan = { mode: settings.mode, hasModel: settings.modelUrl !== undefined };
  // Before any environment, since every import is slower once the TypeScript hooks are on.
  const store = settings.storeUrl
    ? (await import('../trajectories/store/store.providers.js')).storeProviders(settings.storeUrl)
    : [];
  const mountOf = (target: EnvironmentClass, own: Settings, at: string) => {
    const mount = new Mount(nameOf(target), at, decorators);
    mount.core = CoreModule.for(target, own, mount, store);
    own.hasHarness = Boolean(own.variables.OPENENV_HARNESS?.trim() || environmentOptionsOf(target)?.harness);
    mount.hasHarness = own.hasHarness;
    return mount;
  };
  if (typeof environment === 'function') {
    if (settings.workers > 0)
      throw new StartupError(
        "OPENENV_WORKERS needs the environment as a built-in's name or a file's path, not a class.",
      );
    return { ...plan, mounts: [mountOf(environment, settings, path)] };
  }
  const sources = sourcesOf(settings.environment);
  const mounts = new Map<string, Mount>();
  for (const source of sources) {
    const target = await loadEnvironment(source);
    const name = nameOf(target);
    if (mounts.has(name.toLowerCase()))
      throw new StartupError(
        `OPENENV_ENVIRONMENT has two environments named ${quote(name)}. Each needs its own name.`,
      );
    const under = sources.length > 1 ? `/${name}` : '';
    mounts.set(name.toLowerCase(), mountOf(target, settingsOf(settings, source, under), path + under));
  }
  return { ...plan, mounts: [...mounts.values()] };
}

function nameOf(target: EnvironmentClass): string {
  return String(environmentOptionsOf(target)?.name);
}

/** Gives the path in its plain form. */
function checkOptions(options: AppOptions): string {
  const { path = '', decorators = [] } = options;
  if (typeof path !== 'string' || !/^[\w./~-]*$/.test(path) || /(^|\/)\.\.?(\/|$)/.test(path))
    throw new StartupError(`path must be a plain path such as "/shop", not ${quote(String(path))}.`);
  if (!Array.isArray(decorators) || decorators.some((each) => typeof each !== 'function'))
    throw new StartupError('decorators must be a list of decorators, such as [Public()].');
  return joinPaths(path);
}

/** An environment that stands `under` its name is an OAuth resource of its own. */
function settingsOf(settings: Settings, environment: string, under: string): Settings {
  return Object.assign(new Settings(), settings, {
    environment,
    variables: { ...settings.variables, OPENENV_ENVIRONMENT: environment },
    oauthResource: under
      ? settings.oauthResource?.replace(/(\/mcp)?\/?$/, `${under}/mcp`)
      : settings.oauthResource,
  });
}
