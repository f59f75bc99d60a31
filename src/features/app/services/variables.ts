import { closest } from 'fastest-levenshtein';
import { StartupError } from '../../../protocol/errors.js';

const NAMES = [
  ...[
    'DATABASE_URL',
    'DATABASE_HOST',
    'DATABASE_PORT',
    'DATABASE_NAME',
    'DATABASE_USER',
    'DATABASE_PASSWORD',
  ],
  ...['REDIS_URL', 'REDIS_PORT', 'REDIS_PASSWORD', 'SMTP_PORT'],
];
const VARIABLE = /\$\{([^{}]*)\}/g;

type Env = Record<string, string | undefined>;

/** The `${NAME}`s that `env` uses. An unknown one stops the start. */
export function variablesIn(env: Env): string[] {
  return Object.entries(env).flatMap(([key, value = '']) =>
    [...value.matchAll(VARIABLE)].map(([whole, name = '']) => {
      if (NAMES.includes(name)) return name;
      throw new StartupError(
        `app.env.${key} uses ${whole}, which is unknown. The nearest is \${${closest(name, NAMES)}}. The database, Redis and the mailbox are at 127.0.0.1, and a variable of the server's is process.env.NAME.`,
      );
    }),
  );
}

export function filledIn(env: Env, values: Record<string, string | number>): Record<string, string> {
  const given = Object.entries(env).filter(([, value]) => value !== undefined) as [string, string][];
  return Object.fromEntries(
    given.map(([key, value]) => [key, value.replace(VARIABLE, (_, name: string) => String(values[name]))]),
  );
}
