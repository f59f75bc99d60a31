import { cp, mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ToolError } from '../../authoring/tool-error.js';
import { Child } from './child.js';
import type { McpConfig, McpServerConfig } from './config.js';
import { EPISODE_DIR, replaceText } from './variables.js';

/** One instance's folder and processes. Each is made when it is first needed. */
export class Workspace {
  private readonly children = new Map<string, Child>();
  private made?: Promise<string>;
  private closed = false;

  constructor(private readonly config: McpConfig) {}

  async folder(): Promise<string> {
    this.refuseWhenClosed();
    return (this.made ??= this.make());
  }

  async child(name: string): Promise<Child> {
    const folder = await this.folder();
    this.refuseWhenClosed();
    if (!this.children.has(name)) {
      const server = this.config.mcpServers[name] as McpServerConfig;
      this.children.set(name, new Child(name, replaceText(server, EPISODE_DIR, folder)));
    }
    return this.children.get(name) as Child;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.children.values()].map((child) => child.close()));
    const folder = await this.made?.catch(() => undefined);
    if (folder) await remove(folder);
  }

  private async make(): Promise<string> {
    const folder = await realpath(await mkdtemp(join(tmpdir(), 'openenv-episode-')));
    const { template } = this.config;
    try {
      // Without verbatimSymlinks, a link within the template would point back into it.
      if (template) await cp(await realpath(template), folder, { recursive: true, verbatimSymlinks: true });
    } catch (error) {
      await remove(folder);
      throw error;
    }
    return folder;
  }

  private refuseWhenClosed(): void {
    if (this.closed) throw new ToolError('The instance has been closed.');
  }
}

function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 3 });
}
