import { Header, Param, Redirect, Req, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { GuardedController, Route } from '../api/http/route.js';
import { loadAsset } from './assets.js';

// Every URL is relative, so that the page works under a proxy's path prefix.
const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Console</title>
<link rel="icon" href="web/assets/icon.svg">
<link rel="stylesheet" href="web/assets/console.css">
<script type="module" src="web/assets/console.js"></script>
<div id="console"></div>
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

const OPEN = { access: 'public', hidden: true } as const;

@GuardedController()
export class ConsoleController {
  @Route('GET', '/web', { summary: 'The web console', ...OPEN })
  @Header('Content-Type', 'text/html; charset=utf-8')
  @Header('Content-Security-Policy', POLICY)
  @Header('Referrer-Policy', 'same-origin')
  @Header('Cache-Control', 'no-cache')
  page(): string {
    return PAGE;
  }

  // Nest drops one trailing slash, so this is /web/.
  @Route('GET', '/web//', { summary: 'Leads to the web console', ...OPEN })
  @Redirect('../web', 308)
  withSlash(): void {}

  // Not /web/:file, which would take /web/splits from an environment named "web".
  @Route('GET', '/web/assets/:file', { summary: "The console's files", ...OPEN })
  async asset(@Param('file') file: string, @Req() { headers }: FastifyRequest, @Res() reply: FastifyReply) {
    const { type, etag, plain, gzipped } = await loadAsset(file);
    void reply.type(type).headers({
      etag,
      vary: 'Accept-Encoding',
      'cache-control': 'no-cache',
      'x-content-type-options': 'nosniff',
    });
    if (headers['if-none-match'] === etag) void reply.code(304).send();
    else if (!/\bgzip\b/.test(String(headers['accept-encoding']))) void reply.send(plain);
    else void reply.header('content-encoding', 'gzip').send(gzipped);
  }
}
