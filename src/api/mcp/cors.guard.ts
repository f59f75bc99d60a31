import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Settings } from '../../config/settings.js';
import { checkHostAndOrigin } from '../auth/origin-policy.js';
import { callIn } from '../http/adapters.js';
import { HttpCall } from '../http/http-call.js';

/** Lets a page from an allowed origin read the replies of `/mcp`, its 401 included. It admits nobody by itself. */
@Injectable()
export class CorsGuard implements CanActivate {
  constructor(private readonly settings: Settings) {}

  canActivate(context: ExecutionContext): boolean {
    allowOrigin(this.settings, callIn(context));
    return true;
  }
}

export function allowOrigin(settings: Settings, http: HttpCall): void {
  const { headers } = http;
  if (headers.origin === undefined) return;
  checkHostAndOrigin(settings, headers);
  http.setHeaders({
    'Access-Control-Allow-Origin': headers.origin,
    'Access-Control-Allow-Methods': 'GET, POST, DELETE',
    'Access-Control-Allow-Headers': headers['access-control-request-headers'] ?? '',
    'Access-Control-Expose-Headers': 'Mcp-Session-Id, WWW-Authenticate, Retry-After',
    Vary: 'Origin',
  });
}
