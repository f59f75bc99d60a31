import type { Awaitable } from '../../authoring/hooks.js';
import type { Checked, Validator } from '../../authoring/schemas/schema.js';
import { invalid } from '../../protocol/errors.js';

/** A schema's own exception, as from a careless refinement, happened before the author's code could change anything. */
export class ValidatorFailed extends Error {}

export function validate(validator: Validator, input: unknown, subject: string): Awaitable<unknown> {
  const accept = (checked: Checked) => {
    if (checked.issues) throw invalid(subject, checked.issues);
    return checked.value;
  };
  const fail = (cause: unknown): never => {
    throw new ValidatorFailed(`The validator of the ${subject}`, { cause });
  };
  let checked: Awaitable<Checked>;
  try {
    checked = validator.check(input);
  } catch (error) {
    return fail(error);
  }
  return checked instanceof Promise ? checked.then(accept, fail) : accept(checked);
}
