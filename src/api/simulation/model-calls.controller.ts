import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { parseWith } from '../../engine/episodes/actions.js';
import { INFRASTRUCTURE } from '../../engine/calls/call.js';
import { WRITING } from '../../engine/episodes/recording.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import { bodyText, parseBody } from '../http/body.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';

const Fields = z.record(z.string(), z.unknown());
const Call = z.strictObject({
  request: z.looseObject({ messages: z.array(Fields) }),
  response: z
    .strictObject({ message: Fields, finish_reason: z.string().nullable(), usage: Fields.optional() })
    .optional(),
  error: z.string().optional(),
  duration_ms: z.number().min(0).max(1e12),
});

const Failure = z.strictObject({ error: z.string().min(1) });

/** For a trainer that calls its model itself, as `eval` does. */
@Injectable()
export class ModelCallsController {
  constructor(private readonly pool: SessionPool) {}

  @Route('POST', '/trajectories/:id/model_calls', {
    summary: "Add a model call to the record of an open session's episode",
    body: z.toJSONSchema(Call),
  })
  async add(http: HttpCall) {
    const { duration_ms: durationMs, ...call } = parseWith(Call, parseBody(bodyText(http)), 'body');
    const { episode, recording } = this.find(http);
    await recording
      .appendModelCall({ ...call, afterStep: episode.stepCount, dialect: 'chat', durationMs })
      .catch((error: unknown) => {
        throw this.pool.served.log.hide(
          error,
          WRITING,
          { trajectory_id: recording.id },
          { kind: 'unavailable' },
        );
      });
    return { after_step: episode.stepCount };
  }

  @Route('POST', '/trajectories/:id/fail', {
    summary: "End an open session's episode in an error, as when the policy's endpoint is down",
    body: z.toJSONSchema(Failure),
  })
  async fail(http: HttpCall) {
    const { error } = parseWith(Failure, parseBody(bodyText(http)), 'body');
    const { session, episode } = this.find(http);
    await session.fail(episode, error, { caller: INFRASTRUCTURE, transport: 'http', requestId: http.id });
    return { end_reason: episode.endReason };
  }

  private find({ params: { id = '' } }: HttpCall) {
    const session = this.pool.directory.sessionOf(id);
    const episode = session?.episode;
    if (!session || !episode?.recording)
      throw new OpenEnvError('not_found', `No open session on this server is recording ${quote(id)}.`);
    return { session, episode, recording: episode.recording };
  }
}
