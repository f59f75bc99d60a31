import { getDefaultEnvironment } from '@modelcontextprotocol/sdk/client/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { JSONRPCMessageSchema, type JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { parseExact, toJson } from '../../protocol/json.js';
import { MAX_LINE_BYTES, readLines } from '../processes/lines.js';
import { Launcher, ProcessTree } from '../processes/process-tree.js';
import type { McpServerConfig } from './config.js';

/** The SDK's own transport ends only the child itself, which under `npx` or a shell is not the server. */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  private tree?: ProcessTree;

  constructor(
    private readonly config: McpServerConfig,
    private readonly box?: Launcher,
  ) {}

  /** The end of what the child wrote to standard error. */
  get stderr(): string {
    return this.tree?.stderr ?? '';
  }

  async start(): Promise<void> {
    const { config, box } = this;
    const env = { ...(box ? {} : getDefaultEnvironment()), ...config.env };
    const tree = (this.tree = new ProcessTree({ ...config, env }, { box }));
    await tree.started;
    tree.child.on('close', () => this.onclose?.());
    readLines(
      tree.child.stdout,
      (line) => this.read(line),
      () => {
        tree.stderr = `It wrote a message of more than ${MAX_LINE_BYTES} bytes.`;
        tree.kill();
      },
    );
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.tree?.child.stdin.write(`${toJson(message)}\n`);
    return Promise.resolve();
  }

  async close(): Promise<void> {
    await this.tree?.close();
  }

  /** The SDK's reader would round a long integer. */
  private read(line: string): void {
    let message: JSONRPCMessage;
    try {
      message = JSONRPCMessageSchema.parse(parseExact(line));
    } catch {
      // Many servers print a banner on standard output.
      return;
    }
    this.onmessage?.(message);
  }
}
