import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { HttpCall } from './http-call.js';
import type { BodyRoute, Platform } from './platform.js';

const RAW = 'application/x-openenv-raw';

export class FastifyCall extends HttpCall {
  constructor(private readonly reply: FastifyReply) {
    super(reply.request.raw, reply.raw);
  }

  get id(): string {
    return this.reply.request.id;
  }

  get params(): HttpCall['params'] {
    return this.reply.request.params as HttpCall['params'];
  }

  get body(): Buffer | undefined {
    const { body } = this.reply.request;
    return Buffer.isBuffer(body) ? body : undefined;
  }

  override take(): this {
    if (this.taken) return this;
    // Such as a host's CORS headers.
    for (const [name, value] of Object.entries(this.reply.hijack().getHeaders()))
      if (value !== undefined) this.response.setHeader(name, value);
    return super.take();
  }
}

export class FastifyPlatform implements Platform {
  constructor(private readonly fastify: FastifyInstance) {}

  adapt(path: string): string {
    return path;
  }

  has(method: string, url: string): boolean {
    return this.fastify.hasRoute({ method, url });
  }

  keepBodiesRaw(routes: BodyRoute[]): void {
    const { fastify } = this;
    if (!fastify.hasContentTypeParser(RAW))
      fastify.addContentTypeParser(RAW, { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    fastify.addHook('onRoute', (route) => {
      const ours = routes.find(({ method, path }) => method === route.method && path === route.url);
      if (!ours) return;
      route.bodyLimit = ours.limit;
      route.preParsing = (request: FastifyRequest, _reply, payload, done) => {
        request.raw.headers['content-type'] = RAW;
        done(null, payload);
      };
      route.errorHandler = (error, _request, reply) =>
        ours.refuse(new FastifyCall(reply).take(), error, error.code === 'FST_ERR_CTP_BODY_TOO_LARGE');
    });
  }
}
