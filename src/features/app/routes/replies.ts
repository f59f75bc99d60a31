import { isUtf8 } from 'node:buffer';
import { STATUS_CODES } from 'node:http';
import { ToolError } from '../../../authoring/tool-error.js';
import { caveats } from '../../../protocol/errors.js';
import { parseExact } from '../../../protocol/json.js';
import type { HttpReply, HttpRequest } from './http-exchange.js';
import { essenceOf, isJsonType, isTextType } from './media-types.js';
import { MAX_MESSAGE_LENGTH, refusalIn } from './refusals.js';

export const MAY_BE_DONE = 'The request may have been carried out, so check before you repeat it.';
export const IS_DONE = 'The request was carried out, so do not repeat it.';
const BINARY = /^(image|audio|video|font)\/|pdf|zip|officedocument/;

/** Sends a request, and gives its reply if that is a 2xx. A 3xx or 4xx is for the caller to read, and a 5xx for the log alone. */
export async function successOf(
  send: (request: HttpRequest) => Promise<HttpReply>,
  request: HttpRequest,
): Promise<HttpReply> {
  try {
    return requireSuccess(await send(request), request);
  } catch (error) {
    if (request.isWrite && error instanceof Error && !(error instanceof ToolError))
      caveats.set(error, MAY_BE_DONE);
    throw error;
  }
}

export function requireSuccess(reply: HttpReply, { method, path, isWrite }: HttpRequest): HttpReply {
  const { status, output } = reply;
  if (status < 300) return reply;
  const text = textOf(reply);
  if (status >= 500)
    throw new Error(
      `${method} ${path.split('?')[0]} answered ${status}: ${text.slice(0, MAX_MESSAGE_LENGTH)}${output ? `\nIts output:\n${output}` : ''}`,
    );
  if (status >= 400) throw new ToolError(refusalIn(status, typeOf(reply), text));
  // A form's handler answers with one of these once it has done its work.
  const caveat = isWrite && [301, 302, 303].includes(status) ? ` ${MAY_BE_DONE}` : '';
  throw new ToolError(`${status} ${STATUS_CODES[status] ?? ''}: redirects are not followed.${caveat}`);
}

/** The body of a 2xx reply, for code: parsed JSON, text, bytes or null. */
export function valueOf(reply: HttpReply, request: HttpRequest): unknown {
  if (reply.body === undefined) throw new ToolError(whyNoBody(reply, request));
  const bytes = Buffer.from(reply.body, 'base64');
  const type = typeOf(reply);
  if (bytes.length === 0) return null;
  const looksLikeText = isUtf8(bytes) && !bytes.includes(0);
  const isText = isTextType(type)
    ? looksLikeText || /charset=(?!"?utf-?8)/i.test(type)
    : looksLikeText && !BINARY.test(essenceOf(type));
  if (!isText) return bytes;
  const text = textOf(reply, bytes);
  try {
    return isJsonType(type) ? parseExact(text) : text;
  } catch {
    return text;
  }
}

export function whyNoBody({ isCutOff }: HttpReply, { maxReplyBytes, isWrite }: HttpRequest): string {
  const cause = isCutOff
    ? 'The reply was cut off.'
    : `The reply is larger than the limit of ${maxReplyBytes} bytes (OPENENV_MAX_RESULT_BYTES).`;
  return isWrite ? `${cause} ${IS_DONE}` : cause;
}

export const typeOf = ({ headers }: HttpReply): string => headers['content-type'] ?? '';

export function textOf(reply: HttpReply, bytes = Buffer.from(reply.body ?? '', 'base64')): string {
  const [, charset] = /charset="?([\w-]+)/i.exec(typeOf(reply)) ?? [];
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    return bytes.toString();
  }
}
