import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { getDefaultEnvironment } from '@modelcontextprotocol/sdk/client/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { JSONRPCMessageSchema, type JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { parseExact, toJson } from '../../protocol/json.js';
import type { McpServerConfig } from './config.js';

const GRACE_MS = 500;
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
// Its input closes when we say so, and also when this process or thread dies in any way.
const WATCHDOG = 'read _; kill -s KILL -- "-$1"';

/**
 * A child on stdio, in a process group that can't outlive us. The SDK's own transport ends only the child
 * itself, which under `npx` or a shell is not the server.
 */
export class ChildTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the child wrote to standard error. */
  stderr = '';
  private child?: ChildProcessWithoutNullStreams;
  private gone?: Promise<unknown>;
  private line = '';
  private killGroup = () => {};

  constructor(private readonly config: McpServerConfig) {}

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.config;
    const child = spawn(command, args, { cwd, env: { ...getDefaultEnvironment(), ...env }, detached: true });
    this.child = child;
    if (child.pid === undefined) return void (await once(child, 'spawn'));

    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'watchdog', String(child.pid)], {
      env: {},
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.killGroup = () => void watchdog.stdin?.destroy();
    watchdog.on('error', () => child.kill('SIGKILL'));
    this.gone = Promise.allSettled([once(child, 'exit'), once(watchdog, 'exit')]);
    child.on('exit', this.killGroup).on('close', () => this.onclose?.());
    // A write to a child that has died shows as its close.
    child.stdin.on('error', () => {});
    child.stderr
      .setEncoding('utf8')
      .on('data', (text: string) => (this.stderr = (this.stderr + text).slice(-2000)));
    child.stdout.setEncoding('utf8').on('data', (text: string) => this.read(text));
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(`${toJson(message)}\n`);
    return Promise.resolve();
  }

  async close(): Promise<void> {
    this.child?.stdin.end();
    const timer = setTimeout(this.killGroup, GRACE_MS);
    await this.gone;
    clearTimeout(timer);
  }

  /** The SDK's reader would round a long integer. */
  private read(text: string): void {
    const [first, ...rest] = text.split('\n');
    const lines = [this.line + first, ...rest];
    this.line = lines.pop() as string;
    if (this.line.length > MAX_MESSAGE_BYTES) {
      [this.line, this.stderr] = ['', `It wrote a message of more than ${MAX_MESSAGE_BYTES} bytes.`];
      return this.killGroup();
    }
    for (const line of lines) {
      let message: JSONRPCMessage;
      try {
        message = JSONRPCMessageSchema.parse(parseExact(line));
      } catch {
        // Many servers print a banner on standard output.
        continue;
      }
      this.onmessage?.(message);
    }
  }
}
