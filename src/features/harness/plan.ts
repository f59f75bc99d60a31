import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { z } from 'zod';
import type { HarnessOptions } from '../../authoring/decorators.js';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';

const NAMES = ['MODEL_URL', 'MODEL_KEY', 'EPISODE_DIR'] as const;
const VARIABLE = /\$\{([A-Za-z_][\w:]*)\}/g;

const text = z.string().refine((value) => !value.includes('\0'), 'a program can take no NUL character');
const Shape = z.strictObject({
  command: text.min(1),
  args: z.array(text).default([]),
  env: z.record(z.string().regex(/^[^=\0]+$/), text).default({}),
  timeoutS: z.number().positive().max(86_400).default(600),
  permissions: z.enum(['tools', 'all']).default('tools'),
  max: z.int().positive().default(64),
  sandbox: z.boolean().default(false),
});

/** A harness's options, checked. */
export interface HarnessPlan extends z.output<typeof Shape> {
  name: string;
}

export function planHarness(own: HarnessOptions | undefined, setting?: string): HarnessPlan | undefined {
  const given = setting?.trim();
  if (!given && own === undefined) return undefined;
  const fail = (cause: string) =>
    new StartupError(`${given ? 'OPENENV_HARNESS' : 'The harness option'} ${cause}`);
  let options: unknown = own;
  try {
    if (given) options = JSON.parse(given);
  } catch (error) {
    throw fail(`must be JSON such as {"command":"qwen","args":["--acp"]}: ${messageOf(error)}`);
  }
  const { data, error } = Shape.safeParse(options);
  if (!data) throw fail(`is not valid:\n${z.prettifyError(error)}`);
  for (const [whole, name] of textsOf(data).join(' ').matchAll(VARIABLE)) {
    if (!NAMES.some((known) => known === name))
      throw fail(
        `has ${quote(whole)}, but only ${NAMES.map((each) => `\${${each}}`).join(', ')} are filled in.`,
      );
  }
  return {
    ...data,
    name: basename(data.command),
    command: located(data.command),
    args: data.args.map(located),
  };
}

/** All that its author gives the program. */
export function textsOf({ command, args, env }: z.output<typeof Shape>): string[] {
  return [command, ...args, ...Object.values(env)];
}

export function fillInHarness(template: string, values: Record<(typeof NAMES)[number], string>): string {
  return template.replace(VARIABLE, (_, name: keyof typeof values) => values[name]);
}

/** It runs in its episode's folder, from where a relative path would lead nowhere. */
function located(path: string): string {
  return /\w\.\w+$|\/./.test(path) && existsSync(path) ? resolve(path) : path;
}
