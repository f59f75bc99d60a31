import type { DynamicModule, INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { Settings } from '../../config/settings.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { loadNestPackage } from './nest-package.js';
import { requestId } from './platform.js';

/** Our own server, which is on Fastify. A host application never loads this adapter. */
export async function createOwnServer(module: DynamicModule): Promise<INestApplication> {
  const { FastifyAdapter } = await loadNestPackage(
    'platform-fastify',
    () => import('@nestjs/platform-fastify'),
  );
  const adapter = new FastifyAdapter({
    genReqId: requestId,
    forceCloseConnections: true,
    // Longer than a proxy's own idle limit, so that the proxy closes first.
    keepAliveTimeout: 75_000,
    requestTimeout: 300_000,
    routerOptions: { maxParamLength: 1024 },
  });
  // An unknown route answers 404 whatever its body is, and in the shape that Python callers expect.
  adapter.getInstance().addHook('preParsing', ({ is404, method, url }, reply, payload, done) => {
    if (is404) void reply.code(404).send({ detail: `Cannot ${method} ${url}` });
    else done(null, payload);
  });
  return NestFactory.create(module, adapter, { abortOnError: false, logger: false });
}

export async function listen(app: INestApplication, { host, port }: Settings): Promise<void> {
  await (app as NestFastifyApplication).listen({ port, host, backlog: 4096 }).catch((error: unknown) => {
    throw new StartupError(`Can't listen on HOST ${host} and PORT ${port}: ${messageOf(error)}`);
  });
}
