import type { FailureKind, OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { HttpCall } from './http-call.js';

export const STATUS: Record<FailureKind, number> = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  unknown_session: 404,
  out_of_turn: 409,
  too_large: 413,
  invalid_json: 422,
  unknown_type: 422,
  invalid: 422,
  refused: 422,
  rate_limited: 429,
  execution: 500,
  factory: 500,
  not_implemented: 501,
  capacity: 503,
  unavailable: 503,
};

/** FastAPI's shape, which Python callers expect: a list of issues for 422, and text for the rest. */
function failureBody({ kind, message, details }: OpenEnvError): Fields {
  if (STATUS[kind] !== 422) return { detail: message, ...details.data };
  return { detail: details.issues ?? [{ type: kind, loc: [], msg: message }] };
}

export function sendFailure(
  http: HttpCall,
  failure: OpenEnvError,
  body = toJson(failureBody(failure)),
): void {
  http.send(STATUS[failure.kind], body, failure.details.headers);
}
