import { z } from 'zod';
import type { Actor, Caller } from '../../authoring/hooks.js';
import { parseExact, toJson } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';

const ActorShape = z.strictObject({
  id: z.string().min(1),
  scopes: z.array(z.string()).default([]),
  claims: z.custom<Fields>(isFields, 'expected an object').default({}),
});

/** The caller that an access token with these claims would be. */
export function callerOf(actor: Actor): Caller {
  const { data, error } = ActorShape.safeParse(actor);
  if (!data) throw new TypeError(`The caller must be { id, scopes?, claims? }: ${z.prettifyError(error)}`);
  const { id, scopes, claims } = data;
  return { kind: 'oauth', id, scopes, claims: parseExact(toJson({ sub: id, ...claims })) as Fields };
}
