import { createContext, use } from 'react';
import { hasStatus, request } from '../api/http.js';
import type { Metadata, Schemas, Split, Tool, Tools } from '../../../protocol/replies.js';
import { forgetKept, IS_ABOVE_SEVERAL, IS_ONE_OF_SEVERAL, storage } from '../api/storage.js';

/** What stays the same while a server runs. */
export interface Server extends Metadata {
  schemas: Schemas;
  tools: Tool[];
  /** Empty where the environment has no tasks. */
  splits: string[];
  /** The environment has a `step` with an action schema of its own. */
  typed: boolean;
  /** All that the server has. */
  environments: string[];
}

export const ServerContext = createContext<Server | undefined>(undefined);
export const useServer = () => use(ServerContext) as Server;

/** Moves the token of the start-up link out of the address bar and the history. Tells whether there was one. */
export function takeTokenFromUrl(): boolean {
  const token = /^#token=([^&]*)/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  history.replaceState(null, '', location.href.replace(/#.*/, '#/play'));
  storage.set('token', isSendable(token) ? token : null);
  return true;
}

/** A view in the console of another of the server's environments. */
export const consoleOf = (environment: string, hash: string) => `../${environment}/web${hash}`;

export const isSendable = (token: string) => /^[!-~]+$/.test(token);

/** The environments' names take the token. This never resolves, since the page is replaced. */
async function leaveForFirst(token: string | null): Promise<never> {
  const [first] = await request<string[]>('GET', 'list_environments', { token });
  storage.set('token', token);
  location.replace(`./${first}/web${location.hash}`);
  return new Promise(() => {});
}

/** Checks a token, keeps it, and learns what the server has. */
export async function connect(token: string | null): Promise<Server> {
  if (IS_ABOVE_SEVERAL) return leaveForFirst(token);
  const { tools } = await request<Tools>('GET', 'tools', { token });
  storage.set('token', token);
  const [metadata, schemas] = await Promise.all([
    request<Metadata>('GET', 'metadata'),
    request<Schemas>('GET', 'schema'),
  ]);
  const splits = await request<Split[]>('GET', `${metadata.name}/splits`).catch((error) => {
    if (hasStatus(error, 501)) return [];
    throw error;
  });
  const environments = IS_ONE_OF_SEVERAL
    ? await request<string[]>('GET', '../list_environments')
    : [metadata.name];
  forgetKept();
  const typed = schemas.action.title !== 'CallToolAction';
  return { ...metadata, schemas, tools, splits: splits.map(({ name }) => name), typed, environments };
}

/** Connects with the kept token, or with none where the server is open. Gives undefined if it wants another. */
export async function reconnect(): Promise<Server | undefined> {
  for (const token of new Set([storage.get('token'), null])) {
    try {
      return await connect(token);
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
    }
  }
  storage.set('token', null);
  return undefined;
}
