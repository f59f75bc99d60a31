import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Environment, McpServers, type ResetContext } from 'openenv-nest';

interface Task {
  file: string;
}

@Environment({
  name: 'files',
  description: 'File a report, with the tools of the filesystem MCP server.',
  maxSteps: 15,
  requiresSession: true,
  tasks: { splits: { train: [{ file: 'march.txt' }, { file: 'april.txt' }], test: [{ file: 'may.txt' }] } },
  providers: [
    { provide: McpServers, useFactory: () => McpServers.from(new URL('mcp.json', import.meta.url)) },
  ],
  toolProviders: [McpServers],
})
export default class Files {
  private file = '';
  private content = '';

  constructor(private readonly servers: McpServers) {}

  async reset({ task, rng }: ResetContext<Task>) {
    this.file = task.file;
    this.content = `Sales: ${rng.int(100, 999)}\n`;
    await writeFile(join(await this.servers.folderOf(this), this.file), this.content);
    return { request: `Put the report ${this.file} where RULES.txt says.` };
  }

  async score() {
    const folder = await this.servers.folderOf(this);
    const filed = await readFile(join(folder, 'archive', this.file), 'utf8').catch(() => undefined);
    const done = filed === this.content && !existsSync(join(folder, this.file));
    return { reward: done ? 1 : 0, done };
  }
}
