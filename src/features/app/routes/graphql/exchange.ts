import { ToolError } from '../../../../authoring/tool-error.js';
import { caveats } from '../../../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../../../protocol/wire.js';
import { jsonBody } from '../bodies.js';
import type { HttpRequest } from '../http-exchange.js';
import { MAX_MESSAGE_LENGTH, wordsOf } from '../refusals.js';
import { MAY_BE_DONE } from '../replies.js';
import type { Requests } from '../requests.js';

export function graphqlRequest(
  requests: Requests,
  path: string,
  body: { query: string; variables?: Fields },
  isWrite = false,
): HttpRequest {
  return { ...requests.written({ method: 'POST', path }, { body: jsonBody(body) }), isWrite };
}

export const errorsIn = (reply: unknown): unknown[] => [objectOf(reply).errors ?? []].flat();

/** The `data` of a GraphQL response, which fails if it has errors. */
export function dataIn(reply: unknown, { path, isWrite }: HttpRequest): Fields {
  const { data } = objectOf(reply);
  const errors = errorsIn(reply);
  if (errors.length === 0 && isFields(data)) return data;
  if (errors.length === 0) {
    const error = new Error(`POST ${path} answered with neither data nor errors`);
    if (isWrite) caveats.set(error, MAY_BE_DONE);
    throw error;
  }
  // The locations are in a text that the agent never sees.
  const words = errors.map((error) => wordsOf(isFields(error) ? withoutLocations(error) : error));
  // A response has `data` once execution has begun, and the fields before a failed one have then run.
  const caveat = isWrite && data !== undefined ? ` ${MAY_BE_DONE}` : '';
  throw new ToolError(words.join('\n').slice(0, MAX_MESSAGE_LENGTH) + caveat);
}

const withoutLocations = ({ locations: _, ...error }: Fields): Fields => error;
