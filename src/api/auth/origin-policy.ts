import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback, type Settings } from '../../config/settings.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';

const withoutPort = (host: string) => host.replace(/:\d+$/, '');

/** Keeps web pages from reaching the server through a browser, by DNS rebinding or across origins. */
export function checkHostAndOrigin(settings: Settings, headers: IncomingHttpHeaders): void {
  const host = headers.host?.toLowerCase() ?? '';
  if (!allowsHost(settings, host)) {
    throw new OpenEnvError('forbidden', `The Host ${quote(host)} is not allowed (OPENENV_ALLOWED_HOSTS).`);
  }
  const origin = headers.origin?.toLowerCase();
  if (origin !== undefined && !allowsOrigin(settings, origin, host)) {
    throw new OpenEnvError(
      'forbidden',
      `The Origin ${quote(origin)} is not allowed (OPENENV_ALLOWED_ORIGINS).`,
    );
  }
}

function allowsHost({ allowedHosts, onLoopback }: Settings, host: string): boolean {
  const name = withoutPort(host);
  if (!allowedHosts) return !onLoopback || isLoopback(name);
  return allowedHosts.some((allowed) => allowed === '*' || allowed === host || allowed === name);
}

function allowsOrigin({ allowedOrigins, onLoopback }: Settings, origin: string, host: string): boolean {
  const originHost = /^https?:\/\/(.+)$/.exec(origin)?.[1];
  if (originHost === host) return true;
  if (allowedOrigins) return allowedOrigins.includes('*') || allowedOrigins.includes(origin);
  return onLoopback && originHost !== undefined && isLoopback(withoutPort(originHost));
}
