import { cp, mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ToolError } from '../../authoring/tool-error.js';
import type { Child } from './child.js';
import type { McpConfig, McpServerConfig } from './config.js';
import { EPISODE_DIR, replaceText } from './variables.js';
import { removerOf } from '../processes/process-tree.js';
import type { LazyBox } from '../sandbox/plan.js';
import { hosted } from '../sandbox/programs.js';
import { WORK, isWithin } from '../sandbox/view.js';

/** One instance's folder and processes. Each is made when it is first needed. */
export class Workspace {
  private readonly children = new Map<string, Child>();
  private made?: Promise<string>;
  private handedOver?: Promise<void>;
  private removeFolder?: () => Promise<unknown>;
  private closed = false;

  /** With `sandbox`, the folder is that one's working folder. */
  constructor(
    private readonly config: McpConfig,
    private readonly sandbox?: LazyBox,
  ) {}

  async folder(): Promise<string> {
    this.refuseWhenClosed();
    return (this.made ??= this.make());
  }

  /** The same folder, as the server's own code reaches it. */
  async hostFolder(): Promise<string> {
    const folder = await this.folder();
    return this.sandbox ? (await this.sandbox.box()).hostPath(folder) : folder;
  }

  async child(name: string): Promise<Child> {
    const folder = await this.folder();
    const [{ Child }, box] = await Promise.all([import('./child.js'), this.sandbox?.box()]);
    if (box) await (this.handedOver ??= box.handOver());
    this.refuseWhenClosed();
    if (!this.children.has(name)) {
      const server = this.config.mcpServers[name] as McpServerConfig;
      const filled = replaceText(server, EPISODE_DIR, folder);
      this.children.set(
        name,
        server.sandbox ? new Child(name, enclosed(filled), box) : new Child(name, filled),
      );
    }
    return this.children.get(name) as Child;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.children.values()].map((child) => child.close()));
    await this.made?.catch(() => undefined);
    await this.removeFolder?.();
  }

  private async make(): Promise<string> {
    const box = await this.sandbox?.box();
    const folder = box ? WORK : await realpath(await mkdtemp(join(tmpdir(), 'openenv-episode-')));
    if (!box) this.removeFolder = removerOf(folder);
    const { template } = this.config;
    // Without verbatimSymlinks, a link within the template would point back into it.
    if (template)
      await cp(await realpath(template), box?.hostPath(folder) ?? folder, {
        recursive: true,
        verbatimSymlinks: true,
      });
    return folder;
  }

  private refuseWhenClosed(): void {
    if (this.closed) throw new ToolError('The instance has been closed.');
  }
}

function enclosed(server: McpServerConfig): McpServerConfig {
  const { command, args, PATH } = hosted(server);
  return {
    command,
    args,
    env: { ...server.env, PATH },
    cwd: server.cwd && isWithin(server.cwd, WORK) ? server.cwd : WORK,
  };
}
