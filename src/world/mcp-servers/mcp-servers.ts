import { Logger, type OnModuleInit } from '@nestjs/common';
import type { DiscoveredTool, ToolProvider } from '../../authoring/decorators.js';
import { ToolContent } from '../../authoring/tool-content.js';
import { ToolError } from '../../authoring/tool-error.js';
import { StartupError } from '../../protocol/errors.js';
import type { Adopted } from './adopt.js';
import { resolveConfig, type McpConfig, type McpServerConfig } from './config.js';
import { EPISODE_DIR, replaceText } from './variables.js';
import { Workspace } from './workspace.js';
import { EpisodeResource } from '../episode-resource.js';
import { currentSandbox, SandboxPlan, TAKE_SANDBOX } from '../sandbox/plan.js';
import { hosted } from '../sandbox/programs.js';

/** Makes the tools of MCP servers on stdio those of an environment. Each instance gets its own processes and folder. */
export class McpServers extends EpisodeResource<Workspace> implements ToolProvider, OnModuleInit {
  readonly #warnings: string[] = [];
  readonly #config: McpConfig;
  readonly #workspaces = new WeakMap<object, Workspace>();

  #sandbox?: SandboxPlan;

  private constructor(config: McpConfig) {
    super();
    this.#config = config;
  }

  /** `config` is a configuration, or the path or URL of a JSON file that holds one. Its `${NAME}`s are filled in from `variables`, by default the process's. */
  static async from(
    config: McpConfig | string | URL,
    variables: { get(name: string): string | undefined } = { get: (name) => process.env[name] },
  ): Promise<McpServers> {
    return new McpServers(await resolveConfig(config, (name) => variables.get(name)));
  }

  /** The folder of an environment's instance. Its servers start at their first call, so `reset` can fill it. */
  folderOf(instance: object): Promise<string> {
    return this.#workspaceOf(instance).hostFolder();
  }

  /** @internal */
  [TAKE_SANDBOX](plan: SandboxPlan): void {
    for (const server of Object.values(this.#config.mcpServers))
      if (server.sandbox) (this.#sandbox = plan).use(hosted(server).shown);
  }

  async discoverTools(): Promise<DiscoveredTool[]> {
    if (!this.#sandbox && Object.values(this.#config.mcpServers).some(({ sandbox }) => sandbox))
      throw new StartupError('MCP servers with "sandbox": true must themselves be among the toolProviders.');
    const { adopt } = await import('./adopt.js');
    const sandbox = this.#sandbox?.open();
    const workspace = new Workspace(this.#config, sandbox);
    const list = async ([server, config]: [string, McpServerConfig]) => {
      const child = await workspace.child(server);
      const tools = await child.listTools().catch((error: unknown) => {
        const hint = config.sandbox
          ? '\nIts sandbox has no network, so install it beforehand, and name its other files in sandbox.readOnly.'
          : '';
        throw new StartupError(child.explain(error) + hint);
      });
      const listed = replaceText(tools, await workspace.folder(), EPISODE_DIR);
      return adopt(server, listed, config, (message) => this.#warnings.push(message));
    };
    try {
      const tools = (await Promise.all(Object.entries(this.#config.mcpServers).map(list))).flat();
      refuseTwins(tools);
      return tools.map((tool) => this.#callable(tool));
    } finally {
      await workspace.close();
      await sandbox?.close();
    }
  }

  /** The log is ready only now. */
  onModuleInit(): void {
    for (const warning of this.#warnings) new Logger('McpServers').warn(warning);
  }

  open(): Workspace {
    return new Workspace(this.#config, this.#sandbox && currentSandbox());
  }

  override close(workspace: Workspace): Promise<void> {
    return workspace.close();
  }

  #callable({ server, original, ...tool }: Adopted): DiscoveredTool {
    return {
      ...tool,
      call: async (args, context, instance) => {
        const workspace = this.#workspaceOf(instance);
        const [folder, child] = await Promise.all([workspace.folder(), workspace.child(server)]);
        const result = await child.call(original, replaceText(args, EPISODE_DIR, folder), context);
        // The folder's name differs each time, and would keep an episode from being replayed.
        const { content, structuredContent, isError } = replaceText(result, folder, EPISODE_DIR);
        if (!isError) return new ToolContent(content, structuredContent);
        throw new ToolError(content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n'));
      },
    };
  }

  #workspaceOf(instance: object): Workspace {
    const workspace = this.#workspaces.get(instance) ?? this.current();
    this.#workspaces.set(instance, workspace);
    return workspace;
  }
}

function refuseTwins(tools: Adopted[]): void {
  for (const tool of tools) {
    const first = tools.find(({ name }) => name === tool.name);
    if (first === tool) continue;
    throw new StartupError(
      `The MCP servers "${first?.server}" and "${tool.server}" both have a tool "${tool.name}". Give one "rename": { "${tool.original}": "another_name" }, or list it in "disabledTools".`,
    );
  }
}
