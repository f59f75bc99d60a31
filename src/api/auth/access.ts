import type { IncomingMessage } from 'node:http';
import type { Caller } from '../../authoring/hooks.js';
import type { Grant } from '../../engine/sessions/session.js';

/**
 * Who may use a route. `agent` admits infrastructure too. `probe` is `public` without the Host check,
 * since an orchestrator asks by address. `episode` admits an episode token and nothing else.
 */
export type Access = 'infrastructure' | 'agent' | 'episode' | 'public' | 'probe';

/** The metadata key of a handler's `Access`. A handler without it is for infrastructure. */
export const ACCESS = 'openenv:access';

/** A recognised caller. */
export interface Identity {
  caller: Caller;
  /** Set for an episode token. */
  grant?: Grant;
  /** When a JWT stops being valid, in milliseconds since the epoch. */
  expiresAt?: number;
  /** Rejects once the application no longer accepts its own token, for a socket that outlives it. */
  confirm?: () => Promise<unknown>;
}

const IDENTITY = Symbol('identity');
type Admitted = IncomingMessage & { [IDENTITY]?: Identity };

export function setIdentity(request: Admitted, identity: Identity): void {
  request[IDENTITY] = identity;
}

/** Who the guard let in. A request that somehow passed no guard gets no further. */
export function identityOf(request: Admitted): Identity {
  const identity = request[IDENTITY];
  if (!identity) throw new Error('The request did not pass InfrastructureGuard.');
  return identity;
}
