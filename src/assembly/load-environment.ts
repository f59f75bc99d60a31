import { existsSync } from 'node:fs';
import { register } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { environmentOptionsOf, type EnvironmentClass } from '../authoring/decorators.js';
import { messageOf, quote, StartupError } from '../protocol/errors.js';
import { recordEarlyConnections } from '../world/network/early-connections.js';

const BUILT_INS = new Map<string, () => Promise<{ default: EnvironmentClass }>>([
  ['retail', () => import('../builtins/retail/retail.js')],
  ['echo', () => import('../builtins/echo/echo.js')],
  ['connect4', () => import('../builtins/connect4/connect4.js')],
  ['code', () => import('../builtins/code/code.js')],
  ['mcp', () => import('../builtins/mcp/mcp.js')],
]);

/** How a file fails that was written for CommonJS, or for the paths of a tsconfig. */
function needsOwnBuild(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code = '' } = error as NodeJS.ErrnoException;
  // These two are for `require`, a circle of imports, or a named import from CommonJS.
  const isOfLinking = error.name === 'ReferenceError' || error.name === 'SyntaxError';
  return isOfLinking || /^(ERR_)?MODULE_NOT_FOUND$|^ERR_IMPORT_/.test(code);
}

let hooked = false;

/** Lets this thread import TypeScript files. */
export function enableTypeScript(): void {
  if (hooked) return;
  hooked = true;
  process.setSourceMapsEnabled(true);
  register('./typescript-hooks.js', import.meta.url);
}

/** The entries of `OPENENV_ENVIRONMENT`. A file whose path has a comma is still one entry. */
export function sourcesOf(list: string): string[] {
  const sources = list
    .split(',')
    .map((each) => each.trim())
    .filter(Boolean);
  return existsSync(list) || sources.length === 0 ? [list] : sources;
}

/** For a command that works on one environment. */
export function requireOneEnvironment(list: string): void {
  const sources = sourcesOf(list);
  if (sources.length > 1)
    throw new StartupError(`Name one environment for this command: ${sources.join(' or ')}.`);
}

/** `source` is a built-in's name, or the path of a file whose default export is the class. */
export async function loadEnvironment(source: string): Promise<EnvironmentClass> {
  requireOneEnvironment(source);
  const builtIn = BUILT_INS.get(source.toLowerCase());
  if (builtIn) return (await builtIn()).default;

  const path = resolve(source);
  if (!/\.(m?ts|[mc]?js)$/.test(path)) {
    const names = [...BUILT_INS.keys()].join(', ');
    throw new StartupError(
      `OPENENV_ENVIRONMENT must be one of ${names}, or the path of a .ts or .js file, not ${quote(source)}.`,
    );
  }
  if (!existsSync(path))
    throw new StartupError(`OPENENV_ENVIRONMENT names a file that does not exist: ${path}`);
  enableTypeScript();
  const stopRecording = recordEarlyConnections();
  const { default: exported } = (await import(pathToFileURL(path).href).catch((cause: unknown) => {
    const needsBuild = path.endsWith('ts') && needsOwnBuild(cause);
    const hint = needsBuild
      ? "\nA .ts file is loaded as an ES module, without its tsconfig. If its project needs that file's paths, or CommonJS, build it first and name the built .js file."
      : '';
    throw new StartupError(`${path} can't be loaded: ${messageOf(cause)}${hint}`, { cause });
  })) as { default?: { default?: unknown } };
  // TypeScript's CommonJS output puts the default export one level down.
  const target = [exported, exported?.default].find(environmentOptionsOf);
  if (!environmentOptionsOf(target)?.imports) stopRecording();
  if (!target)
    throw new StartupError(`The default export of ${path} must be a class marked with @Environment.`);
  return target as EnvironmentClass;
}
