import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { parseWith } from '../../engine/episodes/actions.js';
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
    const id = http.params.id as string;
    const episode = this.pool.directory.sessionOf(id)?.episode;
    if (!episode?.recording)
      throw new OpenEnvError('not_found', `No open session on this server is recording ${quote(id)}.`);
    await episode.recording
      .appendModelCall({ ...call, afterStep: episode.stepCount, dialect: 'chat', durationMs })
      .catch((error: unknown) => {
        throw this.pool.served.log.hide(
          error,
          'Writing to the trajectory store',
          { trajectory_id: id },
          'unavailable',
        );
      });
    return { after_step: episode.stepCount };
  }
}
