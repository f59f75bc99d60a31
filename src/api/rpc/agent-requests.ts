import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { parseWith, requireScopes } from '../../engine/episodes/actions.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import { describeTool } from '../../engine/definition/tools.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { Session, SessionRequest } from '../../engine/sessions/session.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { isTracing } from '../../features/tracing/tracing.js';

/** A request in any MCP dialect. With no `session` it runs on a one-off instance. */
export interface AgentRequest extends SessionRequest {
  session?: Session;
}

const Named = z.object({
  name: z.string(),
  arguments: z.custom<Fields>(isFields, 'expected an object').nullish(),
});
const Located = z.object({ uri: z.string() });

/** The MCP methods, once for all three dialects. */
@Injectable()
export class AgentRequests {
  /** The methods that read, by name. Only `tools/call`, whose result differs by dialect, is apart. */
  readonly readers: ReadonlyMap<string, (params: unknown, request: AgentRequest) => Fields | Promise<Fields>>;

  constructor(private readonly pool: SessionPool) {
    const { tools, resources, prompts } = pool.served.definition;
    const described = [...tools.values()].map(describeTool);
    this.readers = new Map(
      Object.entries({
        'tools/list': () => ({ tools: described }),
        'resources/list': () => ({ resources: resources.list() }),
        'resources/templates/list': () => ({ resourceTemplates: resources.listTemplates() }),
        'prompts/list': () => ({ prompts: prompts.list() }),
        'resources/read': async (params: unknown, request: AgentRequest) => {
          const { uri } = parseWith(Located, params, 'params');
          const contents = await this.inSession(request, (session) =>
            session.read('The resource', (instance, call) => instance.readResource(call, uri), request),
          );
          return { contents: [contents] };
        },
        'prompts/get': (params: unknown, request: AgentRequest) => {
          const { name, arguments: args } = parseWith(Named, params, 'params');
          return this.inSession(request, (session) =>
            session.read(
              'The prompt',
              (instance, call) => instance.getPrompt(call, name, args ?? {}),
              request,
            ),
          );
        },
      }),
    );
  }

  /** The type leaves out the reward and `done`, which no dialect may send. */
  callTool(params: unknown, request: AgentRequest): Promise<Pick<Outcome, 'result' | 'failure'>> {
    const { observers } = this.pool.served;
    const { name, arguments: args } = parseWith(Named, params, 'params');
    if (!observers.areOn) return this.call(name, args ?? {}, request);
    const traced = isTracing()
      ? { ...request, trace: { ...request.trace, meta: (params as Fields)._meta } }
      : request;
    return this.call(name, args ?? {}, traced).catch((error: unknown) =>
      observers.refused(name, traced, error),
    );
  }

  refuse(error: unknown, { session, requestId }: Partial<AgentRequest> = {}): OpenEnvError {
    return this.pool.served.refuse(error, { session_id: session?.id, request_id: requestId });
  }

  private async call(name: string, args: Fields, request: AgentRequest): Promise<Outcome> {
    const { definition } = this.pool.served;
    if (definition.tools.size === 0)
      throw new OpenEnvError('bad_request', `${definition.name} has no tools.`);
    // Before an instance is made, unless its reset may choose another caller.
    if (!definition.has.reset) requireScopes(definition, name, request.caller);
    return this.inSession(request, (session) =>
      session.step({ type: 'call_tool', tool_name: name, arguments: args }, request),
    );
  }

  private inSession<T>(
    { session, caller, grant }: AgentRequest,
    job: (session: Session) => Promise<T>,
  ): Promise<T> {
    // A shutdown lets work in flight finish, and a harness's calls are part of its turn.
    if (!grant?.episode.innerCalls) this.pool.refuseWhileDraining();
    if (session) return job(session);
    if (this.pool.served.definition.requiresSession) {
      throw new OpenEnvError(
        'bad_request',
        'This environment needs a session. Send an episode token, or initialize, or call openenv/session/create and send its id as params.session_id or in Mcp-Session-Id.',
      );
    }
    return this.pool.oneOff(caller, job);
  }
}
