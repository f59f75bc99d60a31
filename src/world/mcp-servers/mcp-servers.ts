import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import type { DiscoveredTool, ToolProvider } from '../../authoring/decorators.js';
import { ToolContent } from '../../authoring/tool-content.js';
import { ToolError } from '../../authoring/tool-error.js';
import { StartupError } from '../../protocol/errors.js';
import { EPISODE_DIR, replaceText, resolveConfig, type McpConfig } from './config.js';
import { Workspace } from './workspace.js';

/** Makes the tools of MCP servers on stdio those of an environment. Each instance gets its own processes and folder. */
export class McpServers implements ToolProvider {
  readonly #config: McpConfig;
  readonly #workspaces = new WeakMap<object, Workspace>();

  private constructor(config: McpConfig) {
    this.#config = config;
  }

  /** `config` is a configuration, or the path or URL of a JSON file that holds one. */
  static async from(config: McpConfig | string | URL): Promise<McpServers> {
    return new McpServers(await resolveConfig(config));
  }

  /** The folder of an environment's instance. Its servers start at their first call, so `reset` can fill it. */
  folderOf(instance: object): Promise<string> {
    return this.#workspaceOf(instance).folder();
  }

  async discoverTools(): Promise<DiscoveredTool[]> {
    const workspace = new Workspace(this.#config);
    const owners = new Map<string, string>();
    const list = async (server: string) => {
      const child = await workspace.child(server);
      const tools = await child.listTools().catch((error: unknown) => {
        throw new StartupError(child.explain(error));
      });
      return replaceText(tools, await workspace.folder(), EPISODE_DIR).map((tool) => {
        const owner = owners.get(tool.name);
        if (owner)
          throw new StartupError(
            `The MCP servers "${owner}" and "${server}" both have a tool "${tool.name}".`,
          );
        owners.set(tool.name, server);
        return this.#adopt(server, tool);
      });
    };
    try {
      return (await Promise.all(Object.keys(this.#config.mcpServers).map(list))).flat();
    } finally {
      await workspace.close();
    }
  }

  release(instance: object): Promise<void> {
    return this.#workspaceOf(instance).close();
  }

  #adopt(
    server: string,
    { name, title, description = '', inputSchema, outputSchema, annotations }: Tool,
  ): DiscoveredTool {
    return {
      name,
      description,
      inputSchema,
      outputSchema,
      annotations: title ? { title, ...annotations } : annotations,
      call: async (args, context, instance) => {
        const workspace = this.#workspaceOf(instance);
        const [folder, child] = await Promise.all([workspace.folder(), workspace.child(server)]);
        const result = await child.call(name, replaceText(args, EPISODE_DIR, folder), context);
        // The folder's name differs each time, and would keep an episode from being replayed.
        const { content, structuredContent, isError } = replaceText(result, folder, EPISODE_DIR);
        if (!isError) return new ToolContent(content, structuredContent);
        throw new ToolError(content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n'));
      },
    };
  }

  #workspaceOf(instance: object): Workspace {
    if (!this.#workspaces.has(instance)) this.#workspaces.set(instance, new Workspace(this.#config));
    return this.#workspaces.get(instance) as Workspace;
  }
}
