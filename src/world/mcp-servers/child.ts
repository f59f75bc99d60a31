import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { CallToolResultSchema, type CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { Logger } from '@nestjs/common';
import { z } from 'zod';
import type { ToolContext } from '../../authoring/hooks.js';
import { ToolError } from '../../authoring/tool-error.js';
import { ChildTransport } from './child-transport.js';
import type { McpServerConfig } from './config.js';
import { Launcher } from '../processes/process-tree.js';
import { MAX_TIMER_MS } from '../timers.js';

// The step's own deadline arrives through `signal`.
const NO_TIMEOUT_MS = MAX_TIMER_MS;
const Anything = z.record(z.string(), z.unknown()).nullish();

// The SDK's own schema refuses the whole list for one tool that is not quite right.
const ListedTool = z.object({
  name: z.string(),
  title: z.string().nullish(),
  description: z.string().nullish(),
  inputSchema: Anything,
  outputSchema: Anything,
  annotations: Anything,
});
const ToolPage = z.object({ tools: z.array(ListedTool), nextCursor: z.string().nullish() });

export type ListedTool = z.output<typeof ListedTool>;

const jsonSchemaValidator = new AjvJsonSchemaValidator();

/** One running MCP server. One that has died is not started again, since its state has gone with it. */
export class Child {
  private readonly client = new Client({ name: 'openenv-nest', version: '1' }, { jsonSchemaValidator });
  private readonly transport: ChildTransport;
  private readonly connected: Promise<void>;
  private dead = false;

  constructor(
    readonly name: string,
    config: McpServerConfig,
    box?: Launcher,
  ) {
    this.transport = new ChildTransport(config, box);
    this.client.onclose = () => (this.dead = true);
    this.connected = this.client.connect(this.transport);
    this.connected.catch(() => (this.dead = true));
  }

  async listTools(): Promise<ListedTool[]> {
    await this.connected;
    const tools: ListedTool[] = [];
    let cursor: string | undefined;
    while (this.client.getServerCapabilities()?.tools) {
      const page = await this.client.request({ method: 'tools/list', params: { cursor } }, ToolPage);
      tools.push(...page.tools);
      if (!(cursor = page.nextCursor ?? undefined)) break;
    }
    return tools;
  }

  async call(
    name: string,
    args: Record<string, unknown>,
    { signal, progress }: ToolContext,
  ): Promise<CallToolResult> {
    try {
      await this.connected;
      return await this.client.request(
        { method: 'tools/call', params: { name, arguments: args } },
        CallToolResultSchema,
        {
          signal,
          timeout: NO_TIMEOUT_MS,
          onprogress: (each) => progress(each.progress, each.total, each.message),
        },
      );
    } catch (error) {
      // A server that is alive has answered with a JSON-RPC error, which is its word to the caller.
      if (!this.dead) return { isError: true, content: [{ type: 'text', text: (error as Error).message }] };
      new Logger('McpServers').warn(this.explain(error));
      throw new ToolError(`The MCP server ${this.name} has stopped.`, { type: 'transport_error' });
    }
  }

  explain(error: unknown): string {
    return `The MCP server "${this.name}" failed: ${(error as Error).message}\n${this.transport.stderr}`.trim();
  }

  close(): Promise<void> {
    return this.transport.close();
  }
}
