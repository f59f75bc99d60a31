import { posix } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import { HttpCall } from '../api/http/http-call.js';
import { Route } from '../api/http/route.js';
import { loadAsset } from './assets.js';

/** An environment's console, alone or among those of others, or the page above several that leads to them. */
export type Place = 'alone' | 'among' | 'above';

// Every URL is relative, so that the page works under a proxy's path prefix.
const pageOf = (place: Place) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Console</title>
<link rel="icon" href="web/assets/icon.svg">
<link rel="stylesheet" href="web/assets/console.css">
<script type="module" src="web/assets/console.js"></script>
<div id="console" data-place="${place}"></div>
<noscript>The console needs JavaScript.</noscript>`;

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // A tool's pictures and sounds arrive as base64.
  "img-src 'self' data:",
  'media-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const OPEN = { access: 'public', hidden: true, yields: true } as const;

export const PLACE = Symbol('place');

@Injectable()
export class ConsoleController {
  /** The page is public, so it says only that there are other environments. Their names take the token. */
  constructor(@Inject(PLACE) private readonly place: Place) {}

  @Route('GET', '/', { summary: 'Leads to the web console', ownServerOnly: true, ...OPEN })
  home(http: HttpCall): void {
    http.send(307, undefined, { location: `./${posix.join(http.path.split('/').at(-1) ?? '', 'web')}` });
  }

  // Nest drops one trailing slash, so the second is /web/.
  @Route('GET', ['/web', '/web//'], { summary: 'The web console', ...OPEN })
  page(http: HttpCall): void {
    if (http.path.endsWith('/')) return http.send(308, undefined, { location: '../web' });
    http.send(200, pageOf(this.place), {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': POLICY,
      'referrer-policy': 'same-origin',
      'cache-control': 'no-cache',
    });
  }

  // Not /web/:file, which would take /web/splits from an environment named "web".
  @Route('GET', '/web/assets/:file', { summary: "The console's files", ...OPEN })
  async asset(http: HttpCall): Promise<void> {
    const { type, etag, plain, gzipped } = await loadAsset(http.params.file as string);
    const headers = {
      'content-type': type,
      etag,
      vary: 'Accept-Encoding',
      'cache-control': 'no-cache',
      'x-content-type-options': 'nosniff',
    };
    if (http.headers['if-none-match'] === etag) http.send(304, undefined, headers);
    else if (!/\bgzip\b/.test(String(http.headers['accept-encoding']))) http.send(200, plain, headers);
    else http.send(200, gzipped, { ...headers, 'content-encoding': 'gzip' });
  }
}
