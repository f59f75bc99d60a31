import type { ClientRequest, IncomingMessage, RequestOptions } from 'node:http';

export interface HttpRequest {
  method: string;
  /** With its query. It is sent as it is, so no `..` in it is resolved. */
  path: string;
  headers: Record<string, string>;
  body?: string;
  maxReplyBytes: number;
}

export interface HttpReply {
  status: number;
  type: string;
  cookies: string[];
  /** In base64. Left out where it is past the limit. */
  body?: string;
  /** In simulation, what the application wrote while it made a 5xx reply. */
  output?: string;
}

/** One request and its whole reply. `open` is the `request` of node:http or node:https. */
export function exchange(
  open: (options: RequestOptions) => ClientRequest,
  target: RequestOptions,
  { method, path, headers, body, maxReplyBytes }: HttpRequest,
): Promise<HttpReply> {
  const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
  return new Promise((resolve, reject) => {
    const read = (response: IncomingMessage) => {
      const { 'content-type': type = '', 'set-cookie': cookies = [] } = response.headers;
      const head = { status: response.statusCode ?? 0, type, cookies };
      const chunks: Buffer[] = [];
      let bytes = 0;
      response
        .on('error', reject)
        .on('end', () => resolve({ ...head, body: Buffer.concat(chunks).toString('base64') }));
      response.on('data', (chunk: Buffer) => {
        if ((bytes += chunk.length) <= maxReplyBytes) return void chunks.push(chunk);
        resolve(head);
        response.destroy();
      });
    };
    open({ ...target, method, path, headers: { ...headers, ...length } })
      .on('response', read)
      .on('error', reject)
      .end(body);
  });
}
