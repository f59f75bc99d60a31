import { Injectable } from '@nestjs/common';
import { encodeOutcome, type Outcome } from '../../engine/episodes/replies.js';
import type { Request } from '../../engine/episodes/request.js';
import { INFRASTRUCTURE } from '../../engine/calls/call.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { NO_EPISODE, noEpisode, type Session } from '../../engine/sessions/session.js';
import { invalidField, OpenEnvError, quote } from '../../protocol/errors.js';
import type { Text } from '../../protocol/text.js';
import { HttpCall } from '../http/http-call.js';
import { isTracing } from '../../features/tracing/tracing.js';

/** Gives HTTP callers a session that lasts, named by the `OpenEnv-Session` header. */
@Injectable()
export class NamedSessions {
  private readonly lastSteps = new WeakMap<Session, { requestId: string; reply: Promise<Text> }>();

  private readonly users = new WeakMap<Session, number>();

  constructor(private readonly pool: SessionPool) {}

  reset(http: HttpCall, options: unknown): Promise<Text> {
    return this.inSession(http, async (session, request) => {
      const { signal } = http.abortOnLeaving(new AbortController());
      const outcome = await session.reset(options, { ...request, signal });
      this.lastSteps.delete(session);
      return outcome;
    });
  }

  step(http: HttpCall, action: unknown, timeoutS?: number, requestId?: string): Promise<Text> {
    const name = nameOf(http);
    const existing = this.pool.named(name);
    const last = existing && this.lastSteps.get(existing);
    if (last && last.requestId === requestId) return last.reply;

    const stepsBefore = existing?.episode?.stepCount ?? 0;
    const reply = this.inSession(http, (session, request) => session.act(action, { ...request, timeoutS }));
    const session = this.pool.named(name);
    if (session && requestId !== undefined) this.lastSteps.set(session, { requestId, reply });
    else if (session) this.lastSteps.delete(session);
    // A refused action was no step, so it may be tried again.
    reply.catch(() => {
      if (
        session &&
        this.lastSteps.get(session)?.reply === reply &&
        (session.episode?.stepCount ?? 0) === stepsBefore
      )
        this.lastSteps.delete(session);
    });
    return reply;
  }

  state(http: HttpCall): Promise<string> | string {
    return this.pool.named(nameOf(http))?.state() ?? NO_EPISODE;
  }

  private async inSession(
    http: HttpCall,
    job: (session: Session, request: Request) => Outcome | Promise<Outcome>,
  ): Promise<Text> {
    const name = nameOf(http);
    this.pool.refuseWhileDraining();
    const session = this.pool.named(name) ?? this.pool.open('http', INFRASTRUCTURE, name);
    this.users.set(session, (this.users.get(session) ?? 0) + 1);
    try {
      return encodeOutcome(
        await job(session, {
          caller: INFRASTRUCTURE,
          transport: 'http',
          requestId: http.id,
          trace: isTracing() ? { headers: http.headers } : undefined,
        }),
      );
    } catch (error) {
      const kind = error instanceof OpenEnvError ? error.kind : undefined;
      if (kind !== 'out_of_turn' && kind !== 'unknown_session') throw error;
      const { message } = kind === 'out_of_turn' ? (error as OpenEnvError) : noEpisode();
      throw new OpenEnvError(
        'out_of_turn',
        `${message} This is session ${quote(name)}; parallel callers each need their own OpenEnv-Session header.`,
      );
    } finally {
      const users = (this.users.get(session) ?? 1) - 1;
      this.users.set(session, users);
      // A name with no episode behind it holds no slot.
      if (users === 0 && !session.episode && !session.socket) void session.close();
    }
  }
}

function nameOf({ headers }: HttpCall): string {
  const name = String(headers['openenv-session'] || 'default');
  if (name.length > 255) throw invalidField('header', 'OpenEnv-Session', 'expected at most 255 characters');
  return name;
}
