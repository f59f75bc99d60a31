import { andThen, isThenable, type ReadContext } from '../../authoring/hooks.js';
import type { Callable } from '../definition/members.js';
import type { Scope } from '../scopes/scopes.js';
import type { Call } from '../calls/call.js';
import { validate } from '../calls/validate.js';
import { asRefusal } from './http-exceptions.js';
import { lastOf } from './observables.js';
import { Pipeline } from './pipeline.js';

/** Calls a member as its caller. One with no enhancer stays synchronous, and pays for none of them. */
export function invoke(
  scope: Scope,
  call: Call,
  member: Callable,
  argument: unknown,
  context: ReadContext,
): unknown {
  scope.enter(call.caller);
  const check = (value: unknown) => (member.input ? validate(member.input, value, member.subject) : value);
  const run = (input: unknown) => {
    if (call.interruption) throw call.interruption;
    return andThen(member.call(input, context, scope.target), (value) => lastOf(value, call));
  };
  try {
    const result = member.enhanced
      ? new Pipeline(member.enhanced, scope, call, argument).run(check, run)
      : andThen(check(argument), run);
    return isThenable(result) ? result.then(undefined, rethrow) : result;
  } catch (error) {
    return rethrow(error);
  }
}

function rethrow(error: unknown): never {
  throw asRefusal(error);
}
