import type { EnvironmentClass, MemberOptions } from '../../authoring/decorators.js';
import type { ReadContext } from '../../authoring/hooks.js';
import type { Schema, Validator } from '../../authoring/schemas/schema.js';
import { quote, StartupError } from '../../protocol/errors.js';
import { MODES, type Mode } from '../../protocol/wire.js';
import { enhancersOf, type Enhanced } from './enhancers.js';

/** Checks the members of both modes, so that a fault shows in training and not first in production. */
export function selectByMode<T extends MemberOptions & { name: string }>(
  kind: string,
  members: T[],
  mode: Mode,
  keyOf: (member: T) => string = ({ name }) => name,
): Map<string, T> {
  const selected = { simulation: new Map<string, T>(), production: new Map<string, T>() };
  for (const member of members) {
    const key = keyOf(member);
    if (member.mode !== undefined && !MODES.includes(member.mode)) {
      throw new StartupError(
        `${kind} ${quote(key)} has the unknown mode ${quote(String(member.mode))}. Use simulation or production, or leave it out for both.`,
      );
    }
    for (const each of member.mode ? [member.mode] : MODES) {
      if (selected[each].has(key))
        throw new StartupError(`${kind} ${quote(key)} is declared twice for ${each}.`);
      selected[each].set(key, member);
    }
  }
  return selected[mode];
}

/** Calls one member of an instance with its argument, inside whatever enhancers it has. */
export type Invoke = (member: Callable, argument: unknown) => unknown;

/** A tool, resource or prompt, or `step`. */
export interface Callable {
  /** Such as `arguments for add`. */
  subject: string;
  input?: Validator;
  enhanced?: Enhanced;
  call(argument: unknown, context: ReadContext, instance: object): unknown;
}

type Methods = Record<string, (argument: unknown, context: unknown) => unknown>;

/** `schema` is the declared one, which pipes get as their `metatype`. */
export function callableMethod(
  target: EnvironmentClass,
  method: string,
  subject: string,
  schema?: Schema,
): Callable {
  return {
    subject,
    enhanced: enhancersOf(target, method, schema),
    call: (argument, context, instance) => (instance as Methods)[method]?.(argument, context),
  };
}
