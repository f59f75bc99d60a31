import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { parse as parseEnvFile } from 'dotenv';
import { z } from 'zod';
import { parseJson, pathOf, readTextFile } from '../../authoring/data-file.js';
import { describeIssues, StartupError } from '../../protocol/errors.js';
import { isFields } from '../../protocol/wire.js';
import { EPISODE_DIR, fillIn, type Lookup } from './variables.js';

/** How to start one MCP server on stdio. */
export interface McpServerConfig {
  command: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  /** Tools to leave out. */
  disabledTools?: string[];
  /** New names, by the server's own. */
  rename?: Record<string, string>;
  /** Runs it in the instance's `Sandbox`, with no network. */
  sandbox?: boolean;
}

/** The usual form of an MCP client's configuration. */
export interface McpConfig {
  mcpServers: Record<string, McpServerConfig>;
  /** A folder that is copied into each instance's own. */
  template?: string;
}

/** Keys that mean something only to an editor's own window, or to a reader. */
const forEditors = (...keys: string[]) =>
  Object.fromEntries(
    [...keys, '$comment', '_comment', 'comment', 'description', 'name'].map((key) => [
      key,
      z.unknown().optional(),
    ]),
  );

const ON_STDIO = 'only servers on stdio can be run';
const Text = z.union([z.string(), z.number(), z.boolean()]).transform(String);

const Server = z.strictObject({
  ...forEditors('autoApprove', 'alwaysAllow', 'dev', 'gallery', 'version', 'timeout'),
  command: z.string({ error: `expected a command; ${ON_STDIO}` }).min(1),
  type: z.enum(['stdio', 'local'], { error: ON_STDIO }).optional(),
  transport: z.literal('stdio', { error: ON_STDIO }).optional(),
  transportType: z.literal('stdio', { error: ON_STDIO }).optional(),
  args: z.array(Text).default([]),
  env: z.record(z.string(), Text.nullable()).default({}),
  envFile: z.string().optional(),
  cwd: z.string().default('.'),
  disabled: z.literal(false).optional(),
  enabled: z.literal(true).optional(),
  sandboxEnabled: z
    .literal(false, { error: 'VS Code\'s sandbox is not available here; write "sandbox": true' })
    .optional(),
  disabledTools: z.array(z.string()).optional(),
  rename: z.record(z.string(), z.string()).optional(),
  sandbox: z.boolean().optional(),
});

const isOff = (server: unknown) => isFields(server) && (server.disabled === true || server.enabled === false);
const Servers = z
  .record(
    z.string(),
    z.preprocess((server) => (isOff(server) ? undefined : server), Server.optional()),
  )
  .optional();

const Config = z.strictObject({
  ...forEditors('$schema', 'inputs', 'globalShortcut', 'preferences', 'isUsingBuiltInNodeForMcp'),
  mcpServers: Servers,
  servers: Servers,
  template: z.string().optional(),
  // VS Code's own rules.
  sandbox: z.unknown().optional(),
});

/** Gives a configuration whose variables are filled in and whose paths are absolute. */
export async function resolveConfig(source: McpConfig | string | URL, lookup: Lookup): Promise<McpConfig> {
  const path = typeof source === 'string' || source instanceof URL ? pathOf(source) : undefined;
  const place = path ?? 'The configuration of the MCP servers';
  const given = path === undefined ? source : parseJson(await readTextFile(path), path, 0, true);
  // VS Code's settings.json holds the same under `mcp`.
  const config = checked(isFields(given) && isFields(given.mcp) ? given.mcp : given, place);
  if (Boolean(config.mcpServers) === Boolean(config.servers))
    throw new StartupError(`${place} must have either "mcpServers" or, as VS Code writes it, "servers".`);

  const folder = resolve(path === undefined ? '.' : dirname(path));
  const workspace = /^\.(vscode|cursor)$/.test(basename(folder)) ? dirname(folder) : folder;
  const template = config.template === undefined ? undefined : resolve(folder, config.template);
  if (template && !statSync(template, { throwIfNoEntry: false })?.isDirectory())
    throw new StartupError(`The template of the MCP servers is not a folder: ${template}`);

  const mcpServers: McpConfig['mcpServers'] = {};
  for (const [name, server] of Object.entries(config.mcpServers ?? config.servers ?? {})) {
    const fill = (key: string, text: string) =>
      fillIn(text, workspace, lookup, (cause) => {
        throw new StartupError(
          `${place}: ${config.servers ? 'servers' : 'mcpServers'}.${name}.${key}: ${cause}.`,
        );
      });
    if (server) mcpServers[name] = await resolveServer(server, workspace, fill);
  }
  const all = Object.entries(mcpServers);
  const sharer =
    all.some(([, { sandbox }]) => sandbox) &&
    all.find(([, each]) => !each.sandbox && JSON.stringify(each).includes(EPISODE_DIR));
  if (sharer)
    throw new StartupError(
      `${place}: ${EPISODE_DIR} is in the sandbox, so "${sharer[0]}" needs "sandbox": true to use it.`,
    );
  if (config.sandbox === true)
    throw new StartupError(`${place}: "sandbox": true belongs in each server's own entry.`);
  return { mcpServers, template };
}

function checked(given: unknown, place: string): z.output<typeof Config> {
  const { data, error } = Config.safeParse(given);
  if (data) return data;
  const issues = error.issues.map(({ code, path, message }) => ({
    type: code,
    loc: path as string[],
    msg: message,
  }));
  throw new StartupError(`${place}: ${describeIssues(issues)}`);
}

async function resolveServer(
  server: z.output<typeof Server>,
  workspace: string,
  fill: (key: string, text: string) => string,
): Promise<McpServerConfig> {
  const atHome = (text: string) => text.replace(/^~(?=\/|$)/, () => homedir());
  const absolute = (text: string) => (text.startsWith(EPISODE_DIR) ? text : resolve(workspace, atHome(text)));
  const env =
    server.envFile === undefined
      ? {}
      : parseEnvFile(await readTextFile(absolute(fill('envFile', server.envFile))));
  for (const [key, value] of Object.entries(server.env)) {
    if (value === null) delete env[key];
    else env[key] = fill(`env.${key}`, value);
  }
  return {
    command: atHome(fill('command', server.command)),
    args: server.args.map((each, index) => fill(`args.${index}`, each)),
    env,
    cwd: absolute(fill('cwd', server.cwd)),
    disabledTools: server.disabledTools,
    rename: server.rename,
    sandbox: server.sandbox,
  };
}
