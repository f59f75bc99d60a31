import type { Actor, Awaitable, Caller } from '../../authoring/hooks.js';

/** Tells whose an application's own bearer token is. A feature provides it, and `/mcp` asks it. */
export abstract class Login {
  /** The option that set it, for messages. */
  abstract readonly option: string;
  /** Gives undefined where the token is nobody's, and throws where that can't be told. */
  abstract authenticate(token: string): Awaitable<Actor | undefined>;
}

/** The token with which a caller passed a `Login`. It is no field of the caller, so that nothing stores or logs it. */
export const loginTokens = new WeakMap<Caller, string>();

/** A claim gives scopes as a list, or as one text with spaces between them. */
export function scopesIn(claim: unknown): string[] {
  return [claim].flat().flatMap((each) => (typeof each === 'string' ? each.split(' ').filter(Boolean) : []));
}
