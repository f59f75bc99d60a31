import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { readJsonFile } from '../../authoring/data-file.js';
import { StartupError } from '../../protocol/errors.js';

/** Stands for an instance's folder: in the configuration, in a call's arguments and in its result. */
export const EPISODE_DIR = '${EPISODE_DIR}';

/** How to start one MCP server on stdio. */
export interface McpServerConfig {
  command: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
}

/** The usual form of an MCP client's configuration. */
export interface McpConfig {
  mcpServers: Record<string, McpServerConfig>;
  /** A folder that is copied into each instance's own. */
  template?: string;
}

const Text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const Value = Text.refine((text) => text === EPISODE_DIR || !/^\$\{[^}]+\}$/.test(text), {
  error: `only ${EPISODE_DIR} is replaced, since a child gets none of the server's variables; write the value itself`,
});
const Config = z.object({
  mcpServers: z.record(
    z.string(),
    z.object({
      command: z.string({ error: 'expected a command; only servers on stdio can be run' }).min(1),
      args: z.array(Value).optional(),
      env: z.record(z.string(), Value).optional(),
      cwd: z.string().optional(),
      disabled: z.boolean().optional(),
    }),
  ),
  template: z.string().optional(),
});

/** Gives a configuration whose paths are absolute. Those in a file are relative to it. */
export async function resolveConfig(source: McpConfig | string | URL): Promise<McpConfig> {
  const inFile = typeof source === 'string' || source instanceof URL;
  const base = inFile ? dirname(source instanceof URL ? fileURLToPath(source) : source) : '.';
  const config: z.output<typeof Config> = inFile ? await readJsonFile(source, Config) : source;
  const template = config.template === undefined ? undefined : resolve(base, config.template);
  if (template && !statSync(template, { throwIfNoEntry: false })?.isDirectory())
    throw new StartupError(`The template of the MCP servers is not a folder: ${template}`);
  const servers = Object.entries(config.mcpServers)
    .filter(([, { disabled }]) => !disabled)
    .map(([name, { cwd = '.', ...server }]): [string, McpServerConfig] => [
      name,
      { ...server, cwd: cwd.startsWith(EPISODE_DIR) ? cwd : resolve(base, cwd) },
    ]);
  return { mcpServers: Object.fromEntries(servers), template };
}

/** A copy of a JSON value with `from` replaced in each of its strings. */
export function replaceText<T>(value: T, from: string, to: string): T {
  return JSON.parse(JSON.stringify(value), (_key, each: unknown) =>
    typeof each === 'string' ? each.replaceAll(from, () => to) : each,
  ) as T;
}
