import { Controller, Inject, Req, Res, SetMetadata, UseFilters, UseGuards, type Type } from '@nestjs/common';
import { toJson } from '../../protocol/json.js';
import { ACCESS } from '../auth/access.js';
import { InfrastructureGuard } from '../auth/infrastructure.guard.js';
import { callOf } from './adapters.js';
import { FailureFilter } from './failure.filter.js';
import type { HttpCall } from './http-call.js';
import { waitForEarlierReplies } from './pipelining.js';
import { REFUSE, routesOf } from './route.js';

type Handler = (this: object, http: HttpCall) => unknown;

/** A class of its own for each mount, which can then have its own path and decorators. */
export function subclass<T extends Type>(base: T): T {
  const copy = Object.defineProperty(class extends base {}, 'name', { value: base.name });
  // Nest reads some keys from the class alone, and not from its parents.
  for (const key of Reflect.getMetadataKeys(base))
    Reflect.defineMetadata(key, Reflect.getMetadata(key, base), copy);
  return copy;
}

/**
 * Our guard and filter sit on each controller, so that a host's routes keep their own. A handler takes nothing that
 * a pipe could see and writes its own reply, so a host's global pipes, interceptors and filters can't change the wire.
 */
export function mountController(base: Type, decorators: readonly ClassDecorator[]): Type {
  const controller = subclass(base);
  const prototype = controller.prototype as Record<string, unknown>;
  Controller()(controller);
  UseGuards(InfrastructureGuard)(controller);
  UseFilters(FailureFilter)(controller);
  Inject(FailureFilter)(prototype, 'failures');
  const ours = new Set(Reflect.getMetadataKeys(controller));
  for (const decorate of decorators) decorate(controller);
  const hosts = Reflect.getMetadataKeys(controller).filter(
    (key) => !ours.has(key) && !/^__\w+__$/.test(String(key)),
  );

  for (const { key, refuse, access = 'infrastructure' } of routesOf(base)) {
    const handler = answering(prototype[key] as Handler, access === 'infrastructure');
    prototype[key] = Object.defineProperty(handler, 'name', { value: key });
    Req()(prototype, key, 0);
    Res()(prototype, key, 1);
    SetMetadata(ACCESS, access)(handler);
    if (refuse) SetMetadata(REFUSE, refuse)(handler);
    // Many guards look for their mark on the handler alone.
    for (const each of hosts) Reflect.defineMetadata(each, Reflect.getMetadata(each, controller), handler);
  }
  return controller;
}

function answering(route: Handler, trusted: boolean) {
  return async function (this: { failures: FailureFilter }, request: object, reply: object): Promise<void> {
    const http = callOf(request, reply).take();
    http.trusted = trusted;
    const earlier = waitForEarlierReplies(http);
    if (earlier) await earlier;
    try {
      const value = await route.call(this, http);
      if (value !== undefined) http.send(200, typeof value === 'string' ? value : toJson(value));
    } catch (error) {
      this.failures.send(http, error);
    }
  };
}
