import { requireOneEnvironment } from '../../assembly/load-environment.js';
import { launch } from '../../assembly/start-server.js';
import { surviveStrayErrors } from '../../assembly/stray-errors.js';
import { Endpoint, httpError, type ClientOptions } from '../../client/endpoint.js';
import { loadSettings } from '../../config/load-settings.js';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import type { Metadata, Schemas, Tools } from '../../protocol/replies.js';
import type { Fields, ToolDescription } from '../../protocol/wire.js';
import { AS_GUEST } from '../stored.js';
import type { EvalOptions } from './options.js';

/** The server that a model plays against, and what it offers. */
export interface Target {
  connection: ClientOptions;
  name: string;
  version: string;
  split?: string;
  tasks: number;
  /** A typed action is offered as the one tool `step`. */
  typed: boolean;
  tools: ToolDescription[];
  /** Of each task that is played. Empty where there are none, or the server is too old to give them. */
  digests: string[];
}

export async function connect(environment: string | undefined, { url, timeout }: EvalOptions) {
  if (url !== undefined) {
    if (environment !== undefined) throw new StartupError('Give an environment or --url, not both.');
    const { infraTokens, drawnToken } = await loadSettings();
    const token = drawnToken || url.includes('@') ? undefined : infraTokens[0];
    return { connection: { baseUrl: url, token, messageTimeoutS: timeout }, close: async () => {} };
  }
  requireOneEnvironment(environment ?? (await loadSettings()).environment);
  const settings = {
    ...AS_GUEST,
    HOST: '127.0.0.1',
    OPENENV_ALLOWED_HOSTS: '',
    OPENENV_INFRA_AUTH: 'token',
    OPENENV_AGENT_AUTH: 'token',
  };
  const { server, environments } = await launch({ environment, port: 0, settings });
  surviveStrayErrors(environments[0].served.log);
  return {
    connection: { baseUrl: server.url, token: server.token, messageTimeoutS: timeout },
    close: () => server.close(),
  };
}

export async function describeTarget(connection: ClientOptions, options: EvalOptions): Promise<Target> {
  const endpoint = new Endpoint(connection);
  const ask = async <Reply>(path: string, body?: Fields, ifAbsent?: Reply): Promise<Reply> => {
    const url = endpoint.url(path);
    const response = await fetch(url, {
      method: body ? 'POST' : 'GET',
      headers: endpoint.headers,
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(endpoint.messageTimeoutMs),
    }).catch((error: Error) => {
      throw new StartupError(`Can't reach ${url}: ${messageOf(error.cause ?? error)}`);
    });
    if ([501, 422].includes(response.status) && ifAbsent) return ifAbsent;
    if (!response.ok) throw httpError(response.status, await response.text());
    return (await response.json()) as Reply;
  };

  const { name, version } = await ask<Metadata>('/metadata');
  const { mode, tools } = await ask<Tools>('/tools');
  if (mode !== 'simulation') throw new StartupError('That server is in production, which has no rewards.');
  const splits = (await ask<{ name: string }[]>(`/${name}/splits`, undefined, [])).map((each) => each.name);
  const split = options.split ?? (splits.includes('test') ? 'test' : splits[0]);
  if (split !== undefined && !splits.includes(split))
    throw new StartupError(
      `${name} has no split ${quote(split)}. It has ${splits.join(', ') || 'no tasks'}.`,
    );
  const available = split && (await ask<{ num_tasks: number }>(`/${name}/num_tasks`, { split })).num_tasks;

  const offered: ToolDescription[] = tools.filter(({ modes }) => modes.includes(mode));
  const typed = offered.length === 0;
  if (typed) {
    const { action } = await ask<Schemas>('/schema');
    offered.push({ name: 'step', description: 'Take an action.', input_schema: action });
  }
  return {
    connection,
    name,
    version,
    split,
    tasks: available ? Math.min(available, options.limit ?? Infinity) : (options.limit ?? 10),
    typed,
    tools: offered,
    digests: split
      ? (
          await ask(
            `/${name}/task_range`,
            { split, stop: options.limit, digests: true },
            { digests: [] as string[] },
          )
        ).digests
      : [],
  };
}
