import { Injectable } from '@nestjs/common';
import { restoreSeed } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { BodyShape, bodyText, parseBody } from '../http/body.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';
import { NamedSessions } from './named-sessions.js';

const STEP = new BodyShape(async () => (await import('./bodies.js')).StepBody);
const headers = { 'OpenEnv-Session': 'Any name. Requests without it share the session "default".' };

@Injectable()
export class ControlController {
  constructor(private readonly sessions: NamedSessions) {}

  @Route('POST', '/reset', { summary: 'Start an episode', body: 'reset', headers })
  async reset(http: HttpCall): Promise<void> {
    const text = bodyText(http);
    const options = parseBody(text);
    restoreSeed(options, text);
    http.send(200, await this.sessions.reset(http, options));
  }

  @Route('POST', '/step', { summary: 'Take an action', body: 'step', headers })
  async step(http: HttpCall): Promise<void> {
    const body = parseBody(bodyText(http));
    // class-transformer would copy the action and drop keys such as `constructor`, so it gets a stand-in.
    const action = isFields(body) && isFields(body.action) ? body.action : undefined;
    const { timeout_s, request_id } = await STEP.check(
      action ? Object.assign(body as Fields, { action: {} }) : body,
    );
    http.send(200, await this.sessions.step(http, action, timeout_s ?? undefined, request_id ?? undefined));
  }

  @Route('GET', '/state', { summary: "Read the episode's state", headers })
  state(http: HttpCall): Promise<string> | string {
    return this.sessions.state(http);
  }
}
