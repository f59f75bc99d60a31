import type { FastifyReply } from 'fastify';
import type { FailureKind, OpenEnvError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';

export const JSON_TYPE = 'application/json; charset=utf-8';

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
  reply: FastifyReply,
  failure: OpenEnvError,
  body: Fields | string = failureBody(failure),
): void {
  void reply
    .code(STATUS[failure.kind])
    .headers(failure.details.headers ?? {})
    .type(JSON_TYPE)
    .send(body);
}
