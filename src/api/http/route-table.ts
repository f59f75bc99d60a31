import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, RouteOptions } from 'fastify';
import { ServedEnvironment } from '../../engine/registry/served-environment.js';
import { OpenEnvError, StartupError, tooLarge } from '../../protocol/errors.js';
import { rpcError, rpcFailure } from '../rpc/plain-rpc.js';
import { sendFailure } from './http-failure.js';
import type { RouteInfo } from './route.js';

const RAW = 'application/x-openenv-raw';

export interface TableRow extends RouteInfo {
  method: string;
  url: string;
}

/** Lists our routes as Fastify registers them, and gives each our body handling without touching a host's routes. */
@Injectable()
export class RouteTable {
  readonly routes: TableRow[] = [];

  constructor(
    adapterHost: HttpAdapterHost,
    private readonly served: ServedEnvironment,
  ) {
    // Nest's testing module sets the adapter only after it has made the providers.
    if (adapterHost.httpAdapter) this.install(adapterHost);
    else adapterHost.init$.subscribe(() => this.install(adapterHost));
  }

  private install({ httpAdapter }: HttpAdapterHost): void {
    if (httpAdapter.getType() !== 'fastify') {
      throw new StartupError('openenv-nest needs Fastify: pass new FastifyAdapter() to NestFactory.create.');
    }
    const fastify = httpAdapter.getInstance<FastifyInstance>();
    fastify.addContentTypeParser(RAW, { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
    fastify.addHook('onRoute', (route) => {
      const info = Reflect.get(route.config ?? {}, 'openenv') as RouteInfo | undefined;
      if (!info || route.method === 'HEAD') return;
      this.routes.push({ ...info, method: String(route.method), url: route.url });
      if (route.method !== 'GET') this.keepBodyRaw(route, info);
    });
  }

  /** Handlers parse the text themselves: after the guard, with the depth limit, and whatever its declared type. */
  private keepBodyRaw(route: RouteOptions, { access }: RouteInfo): void {
    const limit = this.served.settings.maxMessageBytes;
    route.bodyLimit = limit;
    route.preParsing = (request, _reply, payload, done) => {
      request.raw.headers['content-type'] = RAW;
      done(null, payload);
    };
    route.errorHandler = (error, request, reply) => {
      const tooBig = error.code === 'FST_ERR_CTP_BODY_TOO_LARGE';
      const cause = tooBig
        ? tooLarge(limit)
        : new OpenEnvError('bad_request', `The body can't be read: ${error.message}`);
      const failure = this.served.refuse(cause, { request_id: request.id });
      if (tooBig) {
        // Closing at once would reset a client that is still sending, before it has read the refusal.
        reply.removeHeader('connection');
        const timer = setTimeout(() => request.raw.destroy(), 5000).unref();
        request.raw.once('end', () => clearTimeout(timer)).resume();
      }
      sendFailure(reply, failure, access === 'agent' ? rpcFailure(null, rpcError(failure)) : undefined);
    };
  }
}
