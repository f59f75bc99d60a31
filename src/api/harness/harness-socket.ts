import { z } from 'zod';
import { parseWith } from '../../engine/episodes/actions.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import type { Session } from '../../engine/sessions/session.js';
import type { Harnesses } from '../../features/harness/harnesses.js';
import { harnessEvent } from '../../features/harness/turn-events.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { parseMessage, toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { Fields } from '../../protocol/wire.js';
import { MAX_TIMER_MS } from '../../world/timers.js';
import { errorFrame } from '../http/error-frame.js';
import { CloseCode, type SocketHandler, type SocketLoop } from '../http/socket-loop.js';
import { harnessOf, type TurnRequest } from '../../features/harness/turns.js';

const Message = z.strictObject({ type: z.literal('message').optional(), content: z.string() });

/** OpenEnv's harness frames on one socket. */
export class HarnessSocket implements SocketHandler {
  private readonly request: TurnRequest;
  private readonly started: Promise<boolean>;
  private readonly expiry?: NodeJS.Timeout;
  private isOver = false;

  constructor(
    private readonly loop: SocketLoop,
    private readonly session: Session,
    private readonly served: ServedEnvironment,
    private readonly harnesses: Harnesses,
    private readonly admit: () => Promise<void>,
    expiresAt?: number,
  ) {
    const caller = session.owner;
    this.request = {
      caller,
      actor: caller,
      transport: 'harness',
      onEvent: (each) => loop.tell(toJson(each)),
    };
    session.onClose(() => this.stop('The session was closed.', CloseCode.normal));
    // Also in mid-turn, since the harness makes its calls as this caller.
    if (expiresAt !== undefined) {
      const expire = () => this.stop('The access token has expired.', CloseCode.policy);
      this.expiry = setTimeout(expire, Math.min(expiresAt - Date.now(), MAX_TIMER_MS));
    }
    this.started = this.start();
  }

  async answer(text: string): Promise<string | undefined> {
    if (!(await this.started)) return undefined;
    const { content } = parseWith(Message, parseMessage(text), 'message');
    await this.admit();
    try {
      const outcome = await this.session.step({ type: 'message', message: content }, this.request);
      const { response } = JSON.parse(whole(outcome.observation)) as Fields;
      if (outcome.metadata?.stop_reason === 'timeout') this.stop('The turn passed its deadline.');
      return this.isOver ? undefined : toJson(harnessEvent('turn_complete', { response, done: false }));
    } catch (error) {
      this.stop(this.failure(error).publicMessage);
      return undefined;
    }
  }

  refuse(error: unknown): string {
    const { kind, publicMessage: message } = this.failure(error);
    const code =
      { invalid_json: 'INVALID_JSON', rate_limited: 'RATE_LIMITED' }[kind as string] ?? 'VALIDATION_ERROR';
    return toJson({ type: 'protocol_error', data: { message, code } });
  }

  end(): void {
    this.isOver = true;
    clearTimeout(this.expiry);
    void this.session.close();
  }

  private async start(): Promise<boolean> {
    const { session, served, loop } = this;
    try {
      await this.harnesses.start(session, this.request);
      const data = { session_id: session.id, harness: harnessOf(served.definition)?.name };
      loop.tell(toJson({ type: 'session_started', data }));
    } catch (error) {
      if (this.isOver) return false;
      const failure =
        error instanceof OpenEnvError ? this.failure(error) : served.log.hide(error, 'The harness');
      if (failure.kind !== 'capacity') this.stop(failure.publicMessage);
      else this.stop(failure.message, CloseCode.tryLater, errorFrame(failure));
    }
    return !this.isOver;
  }

  private failure(error: unknown): OpenEnvError {
    return this.served.refuse(error, { session_id: this.session.id });
  }

  private stop(
    message: string,
    code: number = CloseCode.failed,
    frame = toJson(harnessEvent('error', { message, recoverable: false })),
  ): void {
    if (this.isOver) return;
    this.loop.tell(frame);
    this.end();
    this.loop.finish(code);
  }
}
