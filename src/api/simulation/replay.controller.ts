import { Param, Req } from '@nestjs/common';
import { IsBoolean, IsOptional } from 'class-validator';
import type { FastifyRequest } from 'fastify';
import { replay } from '../../engine/sessions/replay.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { ReplayReport } from '../../protocol/replies.js';
import { BodyShape } from '../http/body.js';
import { GuardedController, Route } from '../http/route.js';

class ReplayBody {
  @IsOptional()
  @IsBoolean()
  rescore?: boolean | null;
}

const REPLAY = new BodyShape(ReplayBody);

@GuardedController()
export class ReplayController {
  constructor(private readonly pool: SessionPool) {}

  @Route('POST', '/trajectories/:id/replay', {
    summary: 'Run a trajectory again, and report the first difference',
    body: REPLAY.jsonSchema,
  })
  async replay(@Param('id') id: string, @Req() request: FastifyRequest): Promise<ReplayReport> {
    const { rescore } = await REPLAY.read(request);
    return replay(this.pool, id, rescore ?? false);
  }
}
