import type { IncomingMessage } from 'node:http';
import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { andThen, type Awaitable } from '../../authoring/hooks.js';
import { Settings } from '../../config/settings.js';
import { callIn } from '../http/adapters.js';
import type { HttpCall } from '../http/http-call.js';
import { REFUSE } from '../http/route.js';
import { ACCESS, setIdentity, type Access } from './access.js';
import { Authenticator } from './authenticator.js';
import { checkHostAndOrigin } from './origin-policy.js';
import { RateLimiter } from './rate-limiter.js';

/** Stands before every route and every upgrade. What is not marked otherwise is for infrastructure. */
@Injectable()
export class InfrastructureGuard implements CanActivate {
  constructor(
    private readonly settings: Settings,
    private readonly authenticator: Authenticator,
    private readonly rateLimiter: RateLimiter,
  ) {}

  canActivate(context: ExecutionContext): Awaitable<boolean> {
    const access = Reflect.getOwnMetadata(ACCESS, context.getHandler()) as Access | undefined;
    const http = callIn(context);
    http.refuse = Reflect.getOwnMetadata(REFUSE, context.getHandler()) as HttpCall['refuse'];
    return this.admit(http.request, access);
  }

  /** Gives true or throws. Nest runs no guard on an upgrade, so the gateways call this themselves. */
  admit(request: IncomingMessage, access: Access = 'infrastructure'): Awaitable<true> {
    if (access === 'probe') return true;
    checkHostAndOrigin(this.settings, request.headers);
    if (access === 'public') return true;
    return andThen(this.authenticator[access](request), (known) => {
      this.rateLimiter.take(known.caller, request.socket.remoteAddress);
      setIdentity(request, known);
      return true as const;
    });
  }
}
