import type { IncomingMessage, ServerResponse } from 'node:http';
import type { ArgumentsHost } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import type { FastifyReply } from 'fastify';
import { quote, StartupError } from '../../protocol/errors.js';
import { ExpressCall, ExpressPlatform } from './express.js';
import { FastifyCall, FastifyPlatform } from './fastify.js';
import type { HttpCall } from './http-call.js';
import type { Platform } from './platform.js';

const CALL = Symbol('call');

export function platformOf(adapter: AbstractHttpAdapter): Platform {
  const type = adapter.getType();
  if (type === 'fastify') return new FastifyPlatform(adapter.getInstance());
  if (type === 'express') return new ExpressPlatform(adapter.getInstance());
  throw new StartupError(`openenv-nest runs on Fastify or Express, not on ${quote(type)}.`);
}

/** The one `HttpCall` of a framework's request and reply. */
export function callOf(request: object, reply: object): HttpCall {
  return ((request as { [CALL]?: HttpCall })[CALL] ??=
    'hijack' in reply
      ? new FastifyCall(reply as FastifyReply)
      : new ExpressCall(request as IncomingMessage, reply as ServerResponse));
}

export function callIn(host: ArgumentsHost): HttpCall {
  return callOf(host.getArgByIndex(0), host.getArgByIndex(1));
}
