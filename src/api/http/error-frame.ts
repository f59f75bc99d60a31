import { OpenEnvError, type FailureKind } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { ErrorCode } from '../../protocol/wire.js';

const CODES: Partial<Record<FailureKind, ErrorCode>> = {
  invalid_json: 'INVALID_JSON',
  unknown_type: 'UNKNOWN_TYPE',
  invalid: 'VALIDATION_ERROR',
  too_large: 'VALIDATION_ERROR',
  bad_request: 'VALIDATION_ERROR',
  not_found: 'VALIDATION_ERROR',
  capacity: 'CAPACITY_REACHED',
  factory: 'FACTORY_ERROR',
  out_of_turn: 'SESSION_ERROR',
  unknown_session: 'SESSION_ERROR',
};

/** A failure as OpenEnv's sockets send it. */
export function errorFrame({ kind, message, details }: OpenEnvError): string {
  const code = CODES[kind] ?? 'EXECUTION_ERROR';
  const errors =
    code === 'VALIDATION_ERROR' ? (details.issues ?? [{ type: kind, loc: [], msg: message }]) : undefined;
  return toJson({ type: 'error', data: { message, code, errors, ...details.data } });
}
