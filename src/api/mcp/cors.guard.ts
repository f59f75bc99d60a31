import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Settings } from '../../config/settings.js';
import { checkHostAndOrigin } from '../auth/origin-policy.js';

/** Lets a page from an allowed origin read the replies of `/mcp`, its 401 included. It admits nobody by itself. */
@Injectable()
export class CorsGuard implements CanActivate {
  constructor(private readonly settings: Settings) {}

  canActivate(context: ExecutionContext): boolean {
    const reply = context.getArgByIndex<FastifyReply>(1);
    const { headers } = reply.request;
    if (headers.origin === undefined) return true;
    checkHostAndOrigin(this.settings, headers);
    reply.headers({
      'Access-Control-Allow-Origin': headers.origin,
      'Access-Control-Allow-Methods': 'GET, POST, DELETE',
      'Access-Control-Allow-Headers': headers['access-control-request-headers'] ?? '',
      'Access-Control-Expose-Headers': 'Mcp-Session-Id, WWW-Authenticate, Retry-After',
      Vary: 'Origin',
    });
    return true;
  }
}
