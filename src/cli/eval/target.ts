import { Endpoint, type ClientOptions } from '../../client/endpoint.js';
import { ServerError } from '../../client/errors.js';
import { loadSettings } from '../../config/load-settings.js';
import { quote, StartupError } from '../../protocol/errors.js';
import type { Metadata, Schemas, TaskCount, Tools } from '../../protocol/replies.js';
import type { Fields, ToolDescription } from '../../protocol/wire.js';
import { requireBaseUrl, type EvalOptions } from './options.js';

/** The server that a model plays against, and what it offers. */
export interface Target {
  connection: ClientOptions;
  name: string;
  version: string;
  /** The environment's own agent, which then plays. */
  harness?: string;
  /** The deadline of its turn. */
  turnS?: number;
  split?: string;
  /** The tasks to play, in ascending order. Where there is no split, each stands for a seed. */
  indices: number[];
  /** A typed action is offered as the one tool `step`. */
  typed: boolean;
  tools: ToolDescription[];
  /** By index, up to the last task that is played. Empty where there are none. */
  digests: string[];
  /** How many episodes the server can have open at once, and what to raise for more. */
  capacity: { episodes: number; bound: string };
}

export async function connect(environment: string | undefined, options: EvalOptions) {
  const { url, timeout, baseUrl } = options;
  if (baseUrl !== undefined) requireBaseUrl(baseUrl);
  if (url === undefined) return (await import('./own-server.js')).startOwnServer(environment, options);
  if (environment !== undefined) throw new StartupError('Give an environment or --url, not both.');
  const { infraTokens, drawnToken } = await loadSettings();
  const token = drawnToken || url.includes('@') ? undefined : infraTokens[0];
  return {
    connection: { baseUrl: url, token, messageTimeoutS: timeout },
    tasks: undefined,
    close: async () => {},
  };
}

export async function describeTarget(connection: ClientOptions, options: EvalOptions): Promise<Target> {
  const endpoint = new Endpoint(connection);
  const ask = <Reply>(path: string, body?: Fields, ifAbsent?: Reply) =>
    endpoint.json<Reply>(path, body).catch((error: unknown) => {
      if (ifAbsent && error instanceof ServerError && error.code === 501) return ifAbsent;
      throw error;
    });

  const { name, version, harness, timeouts, capacity, capacity_bound } = await ask<Metadata>('/metadata');
  const { mode, tools } = await ask<Tools>('/tools');
  if (mode !== 'simulation') throw new StartupError('That server is in production, which has no rewards.');
  const splits = (await ask<{ name: string }[]>(`/${name}/splits`, undefined, [])).map((each) => each.name);
  const split = options.split ?? (splits.includes('test') ? 'test' : splits[0]);
  if (split !== undefined && !splits.includes(split))
    throw new StartupError(
      `${name} has no split ${quote(split)}. It has ${splits.join(', ') || 'no tasks'}.`,
    );
  const available = split ? (await ask<TaskCount>(`/${name}/num_tasks`, { split })).num_tasks : Infinity;
  const length = Math.min(available, options.limit ?? (split ? Infinity : 10));
  const indices = options.indices ?? Array.from({ length }, (_, index) => index);
  const stop = (indices.at(-1) ?? -1) + 1;
  if (stop > available)
    throw new StartupError(
      `--indices names task ${stop - 1}, but the split ${split} has tasks 0 to ${available - 1}.`,
    );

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
    harness,
    capacity: { episodes: capacity, bound: capacity_bound },
    turnS: timeouts?.turn_s,
    split,
    indices,
    typed,
    tools: offered,
    digests: split
      ? (await ask<{ digests: string[] }>(`/${name}/task_range`, { split, stop, digests: true })).digests
      : [],
  };
}
