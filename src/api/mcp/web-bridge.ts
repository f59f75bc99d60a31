import { toNodeHandler } from '@modelcontextprotocol/node';
import { hasMarkedIntegers, unmarkIntegers } from '../../protocol/json.js';
import type { McpCall } from './mcp-call.js';

/** Hands a request to one of the SDKs, which speak the web's `Request` and `Response`. */
export async function relay(
  { http: { request, response: raw } }: McpCall,
  serve: (web: Request) => Promise<Response>,
): Promise<void> {
  // The SDKs answer 406 unless both types are named. The caller has already chosen the form of the reply.
  const headers = {
    ...request.headers,
    'content-length': undefined,
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  };
  // The body was read and parsed before, and reaches the SDK as `parsedBody`.
  const bodiless = { method: request.method, url: request.url, headers, async *[Symbol.asyncIterator]() {} };
  await toNodeHandler({ fetch: serve })(bodiless, {
    writeHead: (status, head) => {
      raw.writeHead(status, head);
      if (head?.['content-type']?.startsWith('text/event-stream') && request.method === 'GET')
        raw.flushHeaders();
    },
    write: (chunk) => raw.write(exact(chunk)),
    end: (chunk) => raw.end(chunk && exact(chunk)),
    on: (event, listener) => raw.on(event, listener),
    get destroyed() {
      return raw.destroyed;
    },
  });
}

/** An SDK writes each message as one chunk. */
function exact(chunk: string | Uint8Array): string | Uint8Array {
  const text = typeof chunk === 'string' ? chunk : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  return hasMarkedIntegers(text) ? unmarkIntegers(text.toString()) : chunk;
}
