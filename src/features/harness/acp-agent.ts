import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurnOfLoop, setTimeout as sleep } from 'node:timers/promises';

import {
  client,
  PROTOCOL_VERSION,
  type ClientConnection,
  type ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import { messageOf } from '../../protocol/errors.js';
import { PACKAGE_VERSION } from '../../protocol/version.js';
import { isFields } from '../../protocol/wire.js';
import { ProcessTree } from '../../world/processes/process-tree.js';
import { acpStream } from './acp-stream.js';
import { Permissions } from './permissions.js';
import { fillInHarness, type HarnessPlan } from './plan.js';
import { Box } from '../../world/sandbox/box.js';
import { hosted } from '../../world/sandbox/programs.js';
import { DISK } from '../../world/sandbox/view.js';

/** A turn is over once its agent has answered and then said nothing for this long, or for at most so many such pauses. */
const QUIET_MS = 50;
const MAX_PAUSES = 20;

/** What an agent is given of its environment. */
export interface Handover {
  name: string;
  tools: string[];
  /** The base of `/mcp` and `/v1`. */
  url: string;
  token: string;
  /** Where it runs, if not on the host. */
  box?: Box;
}

/** One running agent, and its one ACP session. Its folder lasts as long as it does. */
export class AcpAgent {
  readonly permissions: Permissions;
  onText?: (text: string) => void;
  /** Why it can take no more turns. */
  fault?: string;
  private readonly tree: ProcessTree;
  private readonly folder: string;
  private readonly server: string;
  private connection?: ClientConnection;
  private sessionId = '';
  private messageId?: string;
  private chunks = 0;

  constructor(
    plan: HarnessPlan,
    private readonly handover: Handover,
  ) {
    this.server = handover.name.replaceAll('.', '_');
    this.permissions = new Permissions(this.server, handover.tools, plan.permissions === 'all');
    const { box, url, token } = handover;
    // With no wait until the watchdog runs, or a killed server could leave the folder behind.
    const root = box ? DISK : realpathSync(mkdtempSync(join(tmpdir(), 'openenv-episode-')));
    // A home of its own keeps the operator's logins from it, and one episode's memory from the next.
    const work = join(root, 'work');
    const HOME = join(root, 'home');
    const TMPDIR = join(root, 'tmp');
    if (!box) for (const folder of [work, HOME, TMPDIR]) mkdirSync(folder);
    this.folder = work;
    const fill = (text: string) =>
      fillInHarness(text, { MODEL_URL: `${url}/v1`, MODEL_KEY: token, EPISODE_DIR: work });
    const { command, args, PATH } = box
      ? hosted(plan)
      : { ...plan, PATH: plan.env.PATH ?? process.env.PATH ?? '' };
    const own = Object.entries({ ...plan.env, PATH }).map(([name, value]) => [name, fill(value)] as const);
    const env = { LANG: 'C.UTF-8', HOME, TMPDIR, ...Object.fromEntries(own) };
    this.tree = new ProcessTree(
      { command: fill(command), args: args.map(fill), env, cwd: work },
      box ? { box } : { folder: root },
    );
  }

  async start(): Promise<void> {
    const { tree, handover } = this;
    await tree.started;
    tree.child.on('exit', (code, signal) => {
      // Its last words may still be in the pipes.
      const fail = () => this.fail(signal ? `it was ended by ${signal}` : `it exited with code ${code}`);
      tree.child.on('close', fail);
      setTimeout(fail, 500).unref();
    });
    const { agent } = (this.connection = client({ name: 'openenv-nest' })
      .onRequest('session/request_permission', ({ params }) => this.permissions.answer(params))
      .connect(
        acpStream(
          tree,
          (params) => this.update(params),
          (cause) => this.fail(cause),
        ),
      ));
    const { protocolVersion, agentCapabilities } = await agent.request('initialize', {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: {},
      clientInfo: { name: 'openenv-nest', version: PACKAGE_VERSION },
    });
    if (protocolVersion !== PROTOCOL_VERSION)
      throw new Error(`it speaks version ${protocolVersion} of ACP, not ${PROTOCOL_VERSION}`);
    if (handover.tools.length > 0 && agentCapabilities?.mcpCapabilities?.http !== true)
      throw new Error('it takes no MCP server by HTTP, so it could have none of the tools');
    const headers = [{ name: 'Authorization', value: `Bearer ${handover.token}` }];
    const server = { type: 'http' as const, name: this.server, url: `${handover.url}/mcp`, headers };
    const mcpServers = handover.tools.length > 0 ? [server] : [];
    ({ sessionId: this.sessionId } = await agent.request('session/new', { cwd: this.folder, mcpServers }));
  }

  /** Gives why it stopped. */
  async prompt(text: string): Promise<string> {
    const { agent } = this.connection as ClientConnection;
    const { sessionId } = this;
    this.messageId = undefined;
    const answer = await agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] });
    // Some agents send their last words just after their answer.
    for (let pauses = 0, heard = -1; heard < this.chunks && pauses < MAX_PAUSES; pauses++) {
      heard = this.chunks;
      await sleep(QUIET_MS);
      await nextTurnOfLoop();
    }
    return String(answer?.stopReason).slice(0, 100);
  }

  cancel(): void {
    this.connection?.agent.notify('session/cancel', { sessionId: this.sessionId }).catch(() => undefined);
  }

  /** For infrastructure alone, since it has the program's own output. */
  explain(error: unknown): Error {
    const data = isFields(error) && error.data ? ` ${JSON.stringify(error.data).slice(0, 1000)}` : '';
    const cause = `${this.fault ?? messageOf(error) + data}\n${this.tree.stderr}`.trim();
    return new Error(cause.replaceAll(this.handover.token, '[token]'));
  }

  fail(cause: string): void {
    this.fault ??= cause;
    this.connection?.close(new Error(cause));
    this.tree.kill();
  }

  close(): Promise<void> {
    this.fault ??= 'it was closed';
    this.connection?.close(new Error(this.fault));
    return this.tree.close();
  }

  private say(text: string, messageId: unknown): void {
    const id = typeof messageId === 'string' && text ? messageId : this.messageId;
    this.onText?.(this.messageId === undefined || id === this.messageId ? text : `\n\n${text}`);
    this.messageId = id;
    this.chunks++;
  }

  private update(params: unknown): void {
    const update = isFields(params) ? params.update : undefined;
    if (!isFields(update)) return;
    const { sessionUpdate: kind, content, toolCallId: id, title } = update;
    if (kind === 'agent_message_chunk' && isFields(content) && typeof content.text === 'string')
      this.say(content.text, update.messageId);
    else if (typeof id === 'string' && typeof (title ?? '') === 'string')
      this.permissions.note(id, { ...(update as Partial<ToolCallUpdate>), asked: undefined });
  }
}
