import type { ServerResponse } from 'node:http';
import type { DynamicModule, INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply, onRequestHookHandler } from 'fastify';
import type { Settings } from '../../config/settings.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { addExpressWords, Request, Response } from './express-words.js';
import { loadNestPackage } from './nest-package.js';
import { requestId } from './platform.js';

/** By Fastify instance, a hook that sees each request before any module's middleware does. */
export const SCREENS = new WeakMap<object, onRequestHookHandler>();

/** Our own server, which is on Fastify. A host application never loads this adapter. */
export async function createOwnServer(module: DynamicModule): Promise<INestApplication> {
  const { FastifyAdapter } = await loadNestPackage(
    'platform-fastify',
    () => import('@nestjs/platform-fastify'),
  );
  const adapter = new FastifyAdapter({
    http: { IncomingMessage: Request, ServerResponse: Response as typeof ServerResponse },
    genReqId: requestId,
    forceCloseConnections: true,
    // Longer than a proxy's own idle limit, so that the proxy closes first.
    keepAliveTimeout: 75_000,
    requestTimeout: 300_000,
    routerOptions: { maxParamLength: 1024 },
  });
  const fastify = adapter.getInstance();
  addExpressWords(fastify);
  fastify.addHook('onRequest', (request, reply, done) => {
    const screen = SCREENS.get(fastify);
    if (screen) screen.call(fastify, request, reply, done);
    else done();
  });
  // An unknown route answers 404 whatever its body is.
  fastify.addHook('preParsing', (request, reply, payload, done) => {
    if (request.is404) sendNotFound(reply);
    else done(null, payload);
  });
  return NestFactory.create(module, adapter, { abortOnError: false, logger: false });
}

/** In the shape that Python callers expect. */
export function sendNotFound(reply: FastifyReply): void {
  void reply.code(404).send({ detail: `Cannot ${reply.request.method} ${reply.request.url}` });
}

export async function listen(app: INestApplication, { host, port }: Settings): Promise<void> {
  await (app as NestFastifyApplication).listen({ port, host, backlog: 4096 }).catch((error: unknown) => {
    throw new StartupError(`Can't listen on HOST ${host} and PORT ${port}: ${messageOf(error)}`);
  });
}
