import { describeIssues } from '../../../protocol/errors.js';
import { parseExact, parseLeniently } from '../../../protocol/json.js';
import { objectOf, type ValidationIssue } from '../../../protocol/wire.js';
import { toText } from './json.js';
import { storage } from './storage.js';

/** The server's address as the browser sees it, with a proxy's prefix and no trailing slash. */
export const BASE_URL = location.origin + location.pathname.replace(/\/[^/]*$/, '');

/** A refusal of the server. The status is 0 where no answer came. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly issues: ValidationIssue[] = [],
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number) =>
  error instanceof HttpError && error.status === status;

/** No answer came from the server itself, so the request may or may not have been carried out. */
export const isUnanswered = (error: unknown) => [0, 502, 504].some((status) => hasStatus(error, status));

/** Fires `refused` when the server turns down the token in use. */
export const credentials = new EventTarget();

interface Options {
  body?: unknown;
  session?: string;
  /** Lets the request outlive the page. */
  keepalive?: boolean;
  /** A token to try in place of the one in use; null sends none. */
  token?: string | null;
}

export async function request<T>(method: string, path: string, options: Options = {}): Promise<T> {
  const { body, session, keepalive, token = storage.get('token') } = options;
  let response: Response;
  let text: string;
  try {
    response = await fetch(`${BASE_URL}/${path}`, {
      method,
      keepalive,
      cache: 'no-store',
      body: body === undefined ? undefined : toText(body),
      headers: {
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...(token && { authorization: `Bearer ${token}` }),
        ...(session && { 'openenv-session': session }),
      },
    });
    text = await response.text();
  } catch {
    throw new HttpError(0, "The server can't be reached. Is it still running?");
  }
  if (response.ok) return parseExact(text) as T;
  // The tab may have signed out, or in again, since the request left.
  const isInUse = options.token === undefined && token === storage.get('token');
  if (response.status === 401 && isInUse) credentials.dispatchEvent(new Event('refused'));
  // Of a proxy's page, the status says enough.
  const { detail } = objectOf(parseLeniently(text)) as { detail?: string | ValidationIssue[] };
  if (Array.isArray(detail)) throw new HttpError(response.status, describeIssues(detail), detail);
  const message = typeof detail === 'string' ? detail : `The server answered HTTP ${response.status}.`;
  throw new HttpError(response.status, message);
}
