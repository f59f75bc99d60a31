import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { finished } from 'node:stream/promises';
import getRawBody from 'raw-body';
import { parseLeniently } from '../../../../protocol/json.js';
import type { Fields } from '../../../../protocol/wire.js';
import { isJsonType } from '../../routes/replies.js';
import { messageOf } from '../../../../protocol/errors.js';
import type { AppPlan } from '../../options.js';
import { canonicalHost } from '../../runtime/messages.js';
import type { Endpoint, ServiceSource } from '../service.js';

const MAX_BODY_BYTES = 32 * 2 ** 20;

export function outboundSource(outbound: AppPlan['outbound']): ServiceSource {
  return {
    open(host) {
      const pending = new Set<Promise<void>>();
      const endpoints = Object.entries(outbound).map(([key, handler]): Endpoint => {
        const port = /:(\d+)$/.exec(key)?.[1];
        const serverFor = (scheme: string) =>
          outboundServer(`${scheme}://${key}`, {
            pending,
            answer: (request) => host.run(() => handler(request)),
            record: (call) => host.record('@http', call),
            fail: (url, error) => host.lose(`app.outbound failed for ${url}: ${messageOf(error)}`),
            refuse: () => host.refused(`${key} by another protocol than HTTP/1`),
          });
        const servers = { plain: serverFor('http'), tls: serverFor('https') };
        return {
          kind: 'http',
          host: canonicalHost(key.replace(/:\d+$/, '')),
          port: port ? Number(port) : undefined,
          accept: (socket, origin) => void servers[origin].emit('connection', socket),
        };
      });
      // A host with a port wins over the same host without one.
      endpoints.sort((a, b) => Number(!a.port) - Number(!b.port));
      return { endpoints, drain: async () => void (await Promise.all(pending)) };
    },
  };
}

interface OutboundCalls {
  answer(request: Request): Promise<unknown>;
  /** Hears of each call that may change something. */
  record(call: Fields): void;
  fail(url: string, error: unknown): void;
  /** Hears of a connection that speaks no HTTP/1. */
  refuse(): void;
  /** The replies that have yet to be sent in full. */
  readonly pending: Set<Promise<void>>;
}

/** Stands in for `origin`, such as `https://api.stripe.com`. */
function outboundServer(origin: string, calls: OutboundCalls): Server {
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    const url =
      (incoming.headers.host ? origin.replace(/\/\/.*/, () => `//${incoming.headers.host}`) : origin) +
      incoming.url;
    const answering = answer(url, incoming, outgoing, calls)
      .catch((error: unknown) => {
        // A call that the application has given up is no fault of the function's.
        if (incoming.complete) calls.fail(url, error);
        outgoing.destroy();
      })
      .finally(() => calls.pending.delete(answering));
    calls.pending.add(answering);
  });
  return server.on('clientError', (error: NodeJS.ErrnoException, socket) => {
    if (error.code?.startsWith('HPE_') && error.code !== 'HPE_INVALID_EOF_STATE') calls.refuse();
    socket.destroy();
  });
}

async function answer(
  url: string,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  calls: OutboundCalls,
): Promise<void> {
  const { method = 'GET', headersDistinct } = incoming;
  const bytes = await getRawBody(incoming, { limit: MAX_BODY_BYTES });
  const isRead = method === 'GET' || method === 'HEAD';
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) =>
    values.map((value) => [name, value] as [string, string]),
  );
  if (!isRead)
    calls.record({ method, url, body: bodyOf(bytes.toString(), incoming.headers['content-type'] ?? '') });
  const response = await calls.answer(
    new Request(url, { method, headers, body: isRead ? undefined : bytes }),
  );
  if (!(response instanceof Response))
    throw new TypeError('it must return a Response, such as Response.json({ … })');
  const body = Buffer.from(await response.arrayBuffer());
  outgoing.statusCode = response.status;
  for (const [name, value] of response.headers)
    if (!/^(content-length|transfer-encoding)$/.test(name)) outgoing.appendHeader(name, value);
  await finished(outgoing.end(body)).catch(() => undefined);
}

/** `fetch` calls a text `text/plain` unless it is told otherwise, so the type alone doesn't tell JSON. */
function bodyOf(text: string, type: string): unknown {
  const json = isJsonType(type) || /^\s*[[{]/.test(text) ? parseLeniently(text) : undefined;
  return json === undefined ? text || null : json;
}
