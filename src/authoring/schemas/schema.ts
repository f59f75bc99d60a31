import type { Fields, ValidationIssue } from '../../protocol/wire.js';
import type { Awaitable } from '../hooks.js';

/** A schema that follows Standard Schema and can give JSON Schema, as those of zod 4 do. */
export interface StandardSchema<Value = unknown> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Awaitable<StandardResult<Value>>;
    readonly jsonSchema: Record<
      'input' | 'output',
      (options: { target: 'draft-2020-12'; libraryOptions?: Fields }) => Fields
    >;
  };
}

export type StandardResult<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly StandardIssue[] };

export interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** A class-validator DTO, or a Standard Schema. */
export type Schema<Value = unknown> = StandardSchema<Value> | (new () => Value & object);

export type Checked = { value: unknown; issues?: undefined } | { issues: ValidationIssue[] };

/** The one form in which the server uses every kind of schema. */
export interface Validator {
  readonly jsonSchema: Fields;
  /** Whether `undefined` passes. */
  readonly allowsNothing?: boolean;
  check(value: unknown): Awaitable<Checked>;
}

export function undeclared(loc: ValidationIssue['loc']): ValidationIssue {
  return { type: 'extra_forbidden', loc, msg: 'this field is not declared' };
}

export function valueAt(root: unknown, loc: ValidationIssue['loc']): unknown {
  const child = (at: unknown, key: string | number): unknown =>
    at instanceof Map ? at.get(String(key)) : Object.hasOwn(at ?? {}, key) ? (at as Fields)[key] : undefined;
  return loc.reduce(child, root);
}
