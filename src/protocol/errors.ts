import type { Fields, ValidationIssue } from './wire.js';

/** What went wrong, apart from any wire. Each door maps a kind to its own code. */
export type FailureKind =
  | 'invalid_json'
  | 'unknown_type'
  | 'invalid'
  | 'too_large'
  | 'bad_request'
  | 'out_of_turn'
  | 'refused'
  | 'execution'
  | 'factory'
  | 'capacity'
  | 'unknown_session'
  | 'not_found'
  | 'not_implemented'
  | 'unavailable'
  | 'unauthorized'
  | 'forbidden'
  | 'rate_limited';

export interface FailureDetails {
  issues?: ValidationIssue[];
  /** Extra fields of the error on the wire. */
  data?: Fields;
  headers?: Record<string, string>;
  /** Replaces the message for agents and in the store, where the message quotes an exception. */
  publicMessage?: string;
  /** By default `debug`, since a caller's mistake is no news to an operator. */
  logLevel?: 'debug' | 'warn';
}

/** A failure whose message is meant for the caller. */
export class OpenEnvError extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    readonly details: FailureDetails = {},
  ) {
    super(message);
  }

  get logLevel(): 'debug' | 'warn' {
    return this.details.logLevel ?? 'debug';
  }

  get publicMessage(): string {
    return this.details.publicMessage ?? this.message;
  }
}

export function failureKindOf(error: unknown): FailureKind {
  return error instanceof OpenEnvError ? error.kind : 'execution';
}

/** A fault in the settings, the environment class or its data, which stops the start. */
export class StartupError extends Error {}

/** For an exception whose text is hidden, a sentence that the caller must read all the same. */
export const caveats = new WeakMap<object, string>();

const MAX_ISSUES = 20;

export function describeIssues(issues: readonly ValidationIssue[]): string {
  return issues
    .slice(0, MAX_ISSUES)
    .map(({ loc, msg }) => (loc.length > 0 ? `${clip(loc.join('.'))}: ${msg}` : msg))
    .join('; ');
}

/** Python's client shows only the message, so it repeats the fields and causes. */
export function invalid(subject: string, issues: ValidationIssue[]): OpenEnvError {
  return new OpenEnvError('invalid', `Invalid ${subject}: ${describeIssues(issues)}`, {
    issues: issues.slice(0, MAX_ISSUES),
  });
}

export function invalidField(subject: string, field: string, msg: string): OpenEnvError {
  return invalid(subject, [{ type: 'value_error', loc: [field], msg }]);
}

export function tooLarge(limit: number): OpenEnvError {
  return new OpenEnvError(
    'too_large',
    `The message is larger than the limit of ${limit} bytes (OPENENV_MAX_MESSAGE_BYTES).`,
  );
}

export function atCapacity(message: string, active_sessions: number, max_sessions: number): OpenEnvError {
  return new OpenEnvError('capacity', message, {
    data: { active_sessions, max_sessions },
    headers: { 'Retry-After': '1' },
  });
}

export function messageOf(error: unknown): string {
  try {
    if (!(error instanceof Error)) return String(error);
    // A refused connection to a name with several addresses has no message of its own.
    return error instanceof AggregateError && !error.message
      ? messageOf(error.errors[0])
      : String(error.message);
  } catch {
    return 'a value that has no text was thrown';
  }
}

export function clip(text: string, length = 200): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/** A caller's text, made short and unambiguous for use in a message. */
export function quote(text: string): string {
  return JSON.stringify(clip(text));
}
