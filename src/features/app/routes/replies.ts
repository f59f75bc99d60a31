import { STATUS_CODES } from 'node:http';
import { isUtf8 } from 'node:buffer';
import { ToolError } from '../../../authoring/tool-error.js';
import { messageOf } from '../../../protocol/errors.js';
import { parseExact, parseLeniently, toJson } from '../../../protocol/json.js';
import { isFields } from '../../../protocol/wire.js';
import type { HttpReply, HttpRequest } from './http-exchange.js';

const MAX_MESSAGE_LENGTH = 2000;
/** Where error bodies usually have their words, and their details. */
const MESSAGE_KEYS = ['message', 'detail', 'error', 'title'];
const DETAIL_KEYS = ['errors', 'details', 'issues'];

export const isJsonType = (type: string): boolean => /^\s*application\/([\w.-]+\+)?json\s*(;|$)/i.test(type);

/** The value of a 2xx reply. A 3xx or 4xx is for the caller to read, and a 5xx for the log alone. */
export function valueOf(
  { status, type, body, output }: HttpReply,
  { method, path, maxReplyBytes }: HttpRequest,
): unknown {
  const asked = `${method} ${path.split('?')[0]}`;
  const bytes = Buffer.from(body ?? '', 'base64');
  const text = new TextDecoder().decode(bytes);
  if (status >= 500)
    throw new Error(
      `${asked} answered ${status}: ${text.slice(0, MAX_MESSAGE_LENGTH)}${output ? `\nIts output:\n${output}` : ''}`,
    );
  const head = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
  if (status >= 400)
    throw new ToolError([head, messageIn(text)].filter(Boolean).join(': ').slice(0, MAX_MESSAGE_LENGTH));
  if (status >= 300) throw new ToolError(`${head}: redirects are not followed.`);
  if (body === undefined)
    throw new ToolError(
      `The reply is larger than the limit of ${maxReplyBytes} bytes (OPENENV_MAX_RESULT_BYTES).`,
    );
  if (!isUtf8(bytes))
    throw new ToolError(`The reply is ${type || 'binary'}, and a tool can return only JSON or UTF-8 text.`);
  if (text === '') return null;
  try {
    return isJsonType(type) ? parseExact(text) : text;
  } catch (error) {
    throw new Error(`${asked} answered ${type} with a body that is not JSON: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

function messageIn(text: string): string {
  const body = parseLeniently(text);
  if (body === undefined) return text.trim();
  // An application in debug mode sends its stack, which no agent may get.
  const shown = (value: unknown) =>
    typeof value === 'string'
      ? value
      : toJson(value, (key, each) => (/^stack(_?trace)?$/i.test(key) ? undefined : each));
  if (!isFields(body)) return shown(body);
  const parts = [MESSAGE_KEYS, DETAIL_KEYS].flatMap(
    (keys) => keys.map((key) => body[key]).find(Boolean) ?? [],
  );
  return (parts.length > 0 ? parts : [body]).map(shown).join('; ');
}
