import { Header, Req } from '@nestjs/common';
import { IsNumber, IsObject, IsOptional, IsPositive, IsString, Max, MaxLength } from 'class-validator';
import type { FastifyRequest } from 'fastify';
import { MAX_TIMEOUT_S } from '../../engine/registry/tools.js';
import { restoreSeed } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { BodyShape, bodyText, parseBody } from '../http/body.js';
import { JSON_TYPE } from '../http/http-failure.js';
import { GuardedController, Route } from '../http/route.js';
import { NamedSessions } from './named-sessions.js';

class StepBody {
  @IsObject()
  action!: Fields;

  @IsOptional()
  @IsNumber()
  @IsPositive()
  @Max(MAX_TIMEOUT_S)
  timeout_s?: number | null;

  @IsOptional()
  @IsString()
  @MaxLength(255)
  request_id?: string | null;
}

const STEP = new BodyShape(StepBody);
const headers = { 'OpenEnv-Session': 'Any name. Requests without it share the session "default".' };

@GuardedController()
export class ControlController {
  constructor(private readonly sessions: NamedSessions) {}

  @Route('POST', '/reset', { summary: 'Start an episode', body: 'reset', headers })
  @Header('Content-Type', JSON_TYPE)
  reset(@Req() request: FastifyRequest): Promise<string> {
    const text = bodyText(request);
    const options = parseBody(text);
    restoreSeed(options, text);
    return this.sessions.reset(request, options);
  }

  @Route('POST', '/step', { summary: 'Take an action', body: 'step', headers })
  @Header('Content-Type', JSON_TYPE)
  async step(@Req() request: FastifyRequest): Promise<string> {
    const body = parseBody(bodyText(request));
    // class-transformer would copy the action and drop keys such as `constructor`, so it gets a stand-in.
    const action = isFields(body) && isFields(body.action) ? body.action : undefined;
    const { timeout_s, request_id } = await STEP.check(action ? { ...(body as Fields), action: {} } : body);
    return this.sessions.step(request, action, timeout_s ?? undefined, request_id ?? undefined);
  }

  @Route('GET', '/state', { summary: "Read the episode's state", headers })
  @Header('Content-Type', JSON_TYPE)
  state(@Req() request: FastifyRequest): Promise<string> | string {
    return this.sessions.state(request);
  }
}
