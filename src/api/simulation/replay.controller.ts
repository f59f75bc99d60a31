import { Injectable } from '@nestjs/common';
import { replay } from '../../engine/sessions/replay.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { ReplayReport } from '../../protocol/replies.js';
import { BodyShape } from '../http/body.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';

const REPLAY = new BodyShape(async () => (await import('./bodies.js')).ReplayBody);

@Injectable()
export class ReplayController {
  constructor(private readonly pool: SessionPool) {}

  @Route('POST', '/trajectories/:id/replay', {
    summary: 'Run a trajectory again, and report the first difference',
    body: REPLAY,
  })
  async replay(http: HttpCall): Promise<ReplayReport> {
    const { rescore, changes } = await REPLAY.read(http);
    return replay(this.pool, http.params.id as string, {
      rescore: rescore ?? false,
      changes: changes ?? false,
    });
  }
}
