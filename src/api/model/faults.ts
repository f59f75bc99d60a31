import { OUT_OF_CONTEXT, type Dialect, type Fault } from '../../models/dialects/dialect.js';
import type { ModelError } from '../../models/model-error.js';
import type { OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { HttpCall } from '../http/http-call.js';
import { STATUS } from '../http/http-failure.js';

const isFailing = (status: unknown): status is number =>
  Number.isInteger(status) && (status as number) >= 400 && (status as number) < 600;

/** A refusal of our own. Model APIs have no 422. */
export function ownFault({ kind, publicMessage, details: { headers, data } }: OpenEnvError): Fault {
  const { param, code } = (data ?? {}) as Partial<Fault>;
  return { status: STATUS[kind] === 422 ? 400 : STATUS[kind], message: publicMessage, headers, param, code };
}

export function endpointFault(error: ModelError): Fault {
  const { code, type, param, message = error.message } = error.said ?? {};
  // Inside a stream, engines give the status as the error's code.
  const status = [error.status, code].find(isFailing) ?? (error.timedOut ? 504 : 502);
  return {
    status,
    message: `The model's endpoint failed: ${message}`,
    type,
    param,
    code: error.isOutOfContext ? OUT_OF_CONTEXT : typeof code === 'string' ? code : undefined,
    headers: error.retryHeaders,
  };
}

export function sendFault(http: HttpCall, dialect: Dialect, fault: Fault): void {
  http.send(fault.status, toJson(dialect.errorBody(fault)), fault.headers);
}
