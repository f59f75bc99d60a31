import { IncomingMessage, ServerResponse } from 'node:http';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { JSON_TYPE } from './http-call.js';

// Most Nest applications are written for Express, and their global filters, interceptors and middleware stand before
// our routes too. These are the methods of Express that they commonly call.

/** Middleware gets Node's own request and response. */
export class Request extends IncomingMessage {
  get(name: string): unknown {
    return this.headers[name.toLowerCase()];
  }

  header(name: string): unknown {
    return this.get(name);
  }
}

export class Response extends ServerResponse<Request> {
  status(code: number): this {
    this.statusCode = code;
    return this;
  }

  get(name: string): unknown {
    return this.getHeader(name);
  }

  set(name: string, value: string): this {
    return this.setHeader(name, value);
  }

  header(name: string, value: string): this {
    return this.setHeader(name, value);
  }

  json(body: unknown): this {
    return this.setHeader('content-type', JSON_TYPE).end(JSON.stringify(body));
  }
}

/** Enhancers get Fastify's. */
export function addExpressWords(fastify: FastifyInstance): void {
  for (const name of ['get', 'header'])
    fastify.decorateRequest(name, function (this: FastifyRequest, header: string) {
      return this.headers[header.toLowerCase()];
    });
  for (const name of ['set', 'setHeader'])
    fastify.decorateReply(name, function (this: FastifyReply, header: string, value: string) {
      return this.header(header, value);
    });
  fastify.decorateReply('json', function (this: FastifyReply, body: unknown) {
    return this.type(JSON_TYPE).send(JSON.stringify(body));
  });
}
