import { encodeOutcome } from '../../engine/episodes/replies.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import type { Session } from '../../engine/sessions/session.js';
import { invalidField, OpenEnvError, quote } from '../../protocol/errors.js';
import { parseMessage, restoreSeed } from '../../protocol/json.js';
import { around, type Text } from '../../protocol/text.js';
import { isFields } from '../../protocol/wire.js';
import { errorFrame } from '../http/error-frame.js';
import { CloseCode, type SocketHandler, type SocketLoop } from '../http/socket-loop.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import type { PlainRpc } from '../rpc/plain-rpc.js';

const OBSERVATION = '{"type":"observation","data":';

/** OpenEnv's frames on one socket. */
export class TrainerSocket implements SocketHandler {
  constructor(
    private readonly loop: SocketLoop,
    private readonly session: Session,
    private readonly request: AgentRequest,
    private readonly served: ServedEnvironment,
    private readonly rpc: PlainRpc,
  ) {
    session.socket = this;
  }

  async answer(text: string): Promise<Text | undefined> {
    const { session, request } = this;
    const frame = parseMessage(text);
    if (!isFields(frame)) throw invalidField('message', 'type', 'expected an object with a type');
    switch (frame.type) {
      case 'step':
        return around(OBSERVATION, encodeOutcome(await session.act(frame.data, request)), '}');
      case 'reset':
        restoreSeed(frame, text, 'data');
        return around(OBSERVATION, encodeOutcome(await session.reset(frame.data, request)), '}');
      case 'state':
        return `{"type":"state","data":${await session.state()}}`;
      case 'mcp':
        return around('{"type":"mcp","data":', await this.rpc.answer(frame.data, request), '}');
      case 'close':
        this.loop.finish(CloseCode.normal);
        await this.detach();
        return undefined;
      default: {
        const named =
          typeof frame.type === 'string'
            ? `Unknown message type ${quote(frame.type)}`
            : 'The message has no type';
        throw new OpenEnvError('unknown_type', `${named}. Use reset, step, state, mcp or close.`);
      }
    }
  }

  refuse(error: unknown): string {
    const failure = this.served.refuse(error, { session_id: this.session.id });
    if (!this.served.draining.signal.aborted) return errorFrame(failure);
    // The socket closes next, so a client that resumes should send this request again elsewhere.
    const { kind, message, details } = failure;
    return errorFrame(
      new OpenEnvError(kind, message, { ...details, data: { ...details.data, shutting_down: true } }),
    );
  }

  end(): void {
    void this.detach();
  }

  onSessionClosed(): void {
    this.loop.finish(CloseCode.normal, 'The session was closed.');
  }

  private async detach(): Promise<void> {
    const { session } = this;
    if (session.socket !== this) return;
    session.socket = undefined;
    if (session.closeOnDetach) await session.close();
  }
}
