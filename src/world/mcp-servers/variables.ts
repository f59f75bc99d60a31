import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import { parseExact, toJson } from '../../protocol/json.js';

/** Stands for an instance's folder: in the configuration, in a call's arguments and in its result. */
export const EPISODE_DIR = '${EPISODE_DIR}';

export type Lookup = (name: string) => string | undefined;

/** Fills in the variables that VS Code, Cursor and Claude know. `fail` gets the cause where one has no value. */
export function fillIn(
  text: string,
  workspace: string,
  lookup: Lookup,
  fail: (cause: string) => never,
): string {
  const predefined = new Map([
    ['workspaceFolder', workspace],
    ['workspaceRoot', workspace],
    ['workspaceFolderBasename', basename(workspace)],
    ['cwd', process.cwd()],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
  return text.replace(/\$\{([^{}]+)\}/g, (whole, inner: string) => {
    if (whole === EPISODE_DIR) return whole;
    if (predefined.has(inner)) return predefined.get(inner) as string;
    if (/^(input|command|config|workspaceFolder):(?!-)/.test(inner))
      return fail(`only an editor can fill in ${whole}. Write \${env:NAME}, and set that variable`);
    const [, name, fallback] = /^(?:env:)?([A-Za-z_]\w*)(?::-(.*))?$/.exec(inner) ?? [];
    // Such as a shell's ${1%.txt}.
    if (name === undefined) return whole;
    const value = fallback === undefined ? lookup(name) : lookup(name) || fallback;
    return (
      value ?? fail(`only ${EPISODE_DIR} and variables that are set can be filled in, and ${name} is not set`)
    );
  });
}

/** A copy of a JSON value with `from` replaced in each of its strings. */
export function replaceText<T>(value: T, from: string, to: string): T {
  const quoted = (text: string) => JSON.stringify(text).slice(1, -1);
  const text = toJson(value);
  return text.includes(quoted(from))
    ? (parseExact(text.replaceAll(quoted(from), () => quoted(to))) as T)
    : value;
}
