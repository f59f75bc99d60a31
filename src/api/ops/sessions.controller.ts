import { Injectable } from '@nestjs/common';
import { SessionPool, unknownSession } from '../../engine/sessions/session-pool.js';
import type { Session } from '../../engine/sessions/session.js';
import type { LiveSession, Sessions } from '../../protocol/replies.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';

const MAX_LISTED = 1000;

@Injectable()
export class SessionsController {
  constructor(private readonly pool: SessionPool) {}

  @Route('GET', '/sessions', { summary: `Count the open sessions, and list the newest ${MAX_LISTED}` })
  list(): Sessions {
    return {
      active_sessions: this.pool.size,
      max_sessions: this.pool.served.settings.maxSessions,
      sessions: [...this.pool.all()].slice(-MAX_LISTED).reverse().map(describe),
    };
  }

  @Route('DELETE', '/sessions/:id', { summary: 'End a session, by its name or id' })
  async close({ params: { id = '' } }: HttpCall) {
    const session = this.pool.find(id) ?? this.pool.named(id);
    if (!session) throw unknownSession(id);
    await session.close();
    return { session_id: session.id, closed: true };
  }
}

function describe({ id, name, kind, owner, openedAt, episode }: Session): LiveSession {
  return {
    session_id: id,
    name: name ?? null,
    kind,
    caller: owner.kind,
    opened_at: new Date(openedAt).toISOString(),
    episode_id: episode?.id ?? null,
    step_count: episode?.stepCount ?? 0,
    done: episode?.endReason !== undefined,
    trajectory_id: episode?.recording?.id ?? null,
  };
}
