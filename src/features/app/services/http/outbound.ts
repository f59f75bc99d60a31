import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import {
  createServer as createHttp2Server,
  type Http2ServerRequest,
  type Http2ServerResponse,
} from 'node:http2';
import type { Socket } from 'node:net';
import getRawBody from 'raw-body';
import { messageOf } from '../../../../protocol/errors.js';
import type { AppPlan } from '../../options.js';
import { canonicalHost } from '../../runtime/messages.js';
import { Unfit } from '../../unfit.js';
import type { Endpoint, ServiceHost, ServiceSource } from '../service.js';
import { rowOf } from './call-row.js';

const MAX_BODY_BYTES = 32 * 2 ** 20;
/** How a client of HTTP/2 begins. No method of HTTP/1 does. */
const HTTP2_PREFACE = 'PRI';
/** These describe a connection, and HTTP/2 forbids most of them. */
const OWN_HEADERS = /^(content-length|transfer-encoding|connection|keep-alive)$/;

type Handler = AppPlan['outbound'][string];
type Incoming = IncomingMessage | Http2ServerRequest;
type Outgoing = ServerResponse | Http2ServerResponse;

const ofHttp2 = new WeakSet<Socket>();

/** The hosts of the option `outbound`. */
export function outboundSource(outbound: AppPlan['outbound']): ServiceSource {
  return {
    open(host) {
      const endpoints = Object.entries(outbound).map(([key, handler]): Endpoint => {
        const port = /:(\d+)$/.exec(key)?.[1];
        const plain = acceptorFor('http', key, handler, host);
        const secure = acceptorFor('https', key, handler, host);
        const accept: Endpoint['accept'] = (socket, origin) => (origin === 'tls' ? secure : plain)(socket);
        return {
          host: canonicalHost(key.replace(/:\d+$/, '')),
          port: port ? Number(port) : undefined,
          accept,
          // Between two requests, a connection of HTTP/1 has no state.
          detach(socket) {
            if (ofHttp2.has(socket))
              throw new Unfit(`the application has an open HTTP/2 connection to ${key}`);
          },
          resume: accept,
        };
      });
      // A host with a port wins over the same host without one.
      return { endpoints: endpoints.sort((a, b) => Number(!a.port) - Number(!b.port)) };
    },
  };
}

/** Answers a connection in whichever version of HTTP it speaks. */
function acceptorFor(
  scheme: string,
  key: string,
  handler: Handler,
  host: ServiceHost,
): (socket: Socket) => void {
  const serve = (incoming: Incoming, outgoing: Outgoing) => {
    const { ':authority': authority, host: hostHeader = key } = incoming.headers;
    const url = `${scheme}://${String(authority ?? hostHeader)}${incoming.url}`;
    const fail = (error: unknown) => {
      // A call that the application has given up is no fault of the function's.
      if (incoming.complete) host.lose(`app.outbound failed for ${url}: ${messageOf(error)}`);
      outgoing.destroy();
    };
    getRawBody(incoming as IncomingMessage, { limit: MAX_BODY_BYTES })
      .then((bytes) => host.run(() => answer(requestOf(url, incoming, bytes), bytes, outgoing)))
      .catch(fail);
  };
  const answer = async (request: Request, bytes: Buffer, outgoing: Outgoing) => {
    if (!isRead(request.method)) host.record('@http', await rowOf(request, bytes));
    const response: unknown = await handler(request);
    if (!(response instanceof Response))
      throw new TypeError('it must return a Response, such as Response.json({ … })');
    const body = Buffer.from(await response.arrayBuffer());
    outgoing.statusCode = response.status;
    for (const [name, value] of response.headers)
      if (!OWN_HEADERS.test(name)) outgoing.appendHeader(name, value);
    outgoing.end(body);
  };

  const http2 = createHttp2Server(serve);
  const http1 = createServer({ keepAliveTimeout: 0 }, serve).on(
    'clientError',
    (error: NodeJS.ErrnoException, socket) => {
      if (error.code?.startsWith('HPE_') && error.code !== 'HPE_INVALID_EOF_STATE')
        host.refused(`${key} by another protocol than HTTP`);
      socket.destroy();
    },
  );
  return (socket) =>
    socket.once('data', (first: Buffer) => {
      socket.pause().unshift(first);
      if (first.toString('latin1', 0, HTTP2_PREFACE.length) === HTTP2_PREFACE) {
        ofHttp2.add(socket);
        return void http2.emit('connection', socket);
      }
      http1.emit('connection', socket);
      socket.resume();
    });
}

const isRead = (method: string) => method === 'GET' || method === 'HEAD';

function requestOf(url: string, { method = 'GET', rawHeaders }: Incoming, bytes: Buffer): Request {
  const headers = rawHeaders.flatMap((name, at): [string, string][] =>
    at % 2 === 0 && !name.startsWith(':') ? [[name, rawHeaders[at + 1] as string]] : [],
  );
  return new Request(url, { method, headers, body: isRead(method) ? undefined : bytes });
}
