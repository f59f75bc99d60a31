import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { RESERVED_NAMES, TOOL_NAME, type DiscoveredTool } from '../../authoring/decorators.js';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import type { ListedTool } from './child.js';
import type { McpServerConfig } from './config.js';

/** A server's tool as it is served here. `original` is the server's own name for it. */
export type Adopted = Omit<DiscoveredTool, 'call'> & { server: string; original: string };

type Warn = (message: string) => void;

/** Names and describes one server's tools, so that none that is odd keeps the others from being served. */
export function adopt(
  server: string,
  listed: ListedTool[],
  { disabledTools = [], rename = {} }: McpServerConfig,
  warn: Warn,
): Adopted[] {
  const unknown = [...disabledTools, ...Object.keys(rename)].find(
    (name) => !listed.some((tool) => tool.name === name),
  );
  if (unknown !== undefined)
    throw new StartupError(
      `The MCP server "${server}" has no tool ${quote(unknown)} to rename or leave out.`,
    );
  return listed
    .filter(({ name }) => !disabledTools.includes(name))
    .map(({ name, title, description, inputSchema, outputSchema, annotations }) => ({
      server,
      original: name,
      name: Object.hasOwn(rename, name) ? (rename[name] as string) : usableName(server, name, warn),
      description: description ?? '',
      inputSchema: { ...inputSchema, type: 'object' },
      outputSchema: outputSchema && isUsable(outputSchema, server, name, warn) ? outputSchema : undefined,
      annotations: title ? { title, ...annotations } : (annotations ?? undefined),
      checksItself: true,
    }));
}

function usableName(server: string, name: string, warn: Warn): string {
  if (TOOL_NAME.test(name) && !RESERVED_NAMES.includes(name)) return name;
  const usable = `${server}_${name}`.replace(/[^\w./-]+/g, '_').slice(0, 128);
  warn(
    `The tool ${quote(name)} of "${server}" is served as ${usable}. To choose, use that server's "rename" or "disabledTools".`,
  );
  return usable;
}

/** The official client can list no tool at all where it can't compile one's output schema. */
function isUsable(schema: Fields, server: string, name: string, warn: Warn): boolean {
  try {
    if (schema.type !== 'object') throw new Error('its type is not "object"');
    return Boolean(new AjvJsonSchemaValidator().getValidator(schema));
  } catch (error) {
    warn(`The output schema of ${quote(name)} of "${server}" is not published: ${messageOf(error)}`);
    return false;
  }
}
