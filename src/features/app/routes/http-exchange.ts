import type { ClientRequest, IncomingMessage, RequestOptions } from 'node:http';

/** Where a user's token goes: after `prefix`, in `header`. */
export interface TokenPlace {
  header: string;
  prefix: string;
}

export interface HttpRequest {
  method: string;
  /** With its query. It is sent as it is, so no `..` in it is resolved. */
  path: string;
  /** The caller's credentials replace these. */
  headers: Record<string, string>;
  /** The author's own headers, which replace all others. */
  overrides?: Record<string, string>;
  /** In base64. */
  body?: string;
  maxReplyBytes: number;
  isWrite: boolean;
  tokenPlace: TokenPlace;
  /** The path of the document's server, if this route has a server of its own in its stead. */
  replacedBase?: string;
}

export interface HttpReply {
  status: number;
  /** In lower case, and without `set-cookie`. */
  headers: Record<string, string>;
  cookies: string[];
  /** In base64. Left out where it is past the limit, or cut off. */
  body?: string;
  isCutOff?: boolean;
  /** In simulation, what the application wrote while it made a 5xx reply. */
  output?: string;
}

/** One request and its whole reply. `open` is the `request` of node:http or node:https. */
export function exchange(
  open: (options: RequestOptions) => ClientRequest,
  target: RequestOptions,
  { method, path, headers, overrides, body, maxReplyBytes }: HttpRequest,
): Promise<HttpReply> {
  const sent = body === undefined ? undefined : Buffer.from(body, 'base64');
  const length = sent && { 'content-length': sent.length };
  return new Promise((resolve, reject) => {
    const read = (response: IncomingMessage) => {
      const { 'set-cookie': cookies = [], ...others } = response.headers;
      const head = { status: response.statusCode ?? 0, headers: others as Record<string, string>, cookies };
      const chunks: Buffer[] = [];
      let bytes = 0;
      response
        .on('error', () => resolve({ ...head, isCutOff: true }))
        .on('end', () => resolve({ ...head, body: Buffer.concat(chunks).toString('base64') }));
      response.on('data', (chunk: Buffer) => {
        if ((bytes += chunk.length) <= maxReplyBytes) return void chunks.push(chunk);
        resolve(head);
        response.destroy();
      });
      // The status is known, whatever now becomes of the connection.
      request.off('error', reject).on('error', () => resolve({ ...head, isCutOff: true }));
    };
    const request = open({ ...target, method, path, headers: { ...headers, ...overrides, ...length } });
    request.on('response', read).on('error', reject).end(sent);
  });
}
