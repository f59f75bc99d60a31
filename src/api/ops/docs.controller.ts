import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { Header, Param, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Definition } from '../../engine/registry/definition.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { RouteTable } from '../http/route-table.js';
import { GuardedController, Route } from '../http/route.js';
import { openApiDocument } from './openapi.js';

const PAGE = `<!doctype html>
<html lang="en">
<title>API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>`;

const START = `SwaggerUIBundle({ url: 'openapi.json', dom_id: '#api', validatorUrl: null });`;
const require = createRequire(import.meta.url);

@GuardedController()
export class DocsController {
  constructor(
    private readonly definition: Definition,
    private readonly table: RouteTable,
  ) {}

  @Route('GET', '/openapi.json', { summary: 'This API as OpenAPI', access: 'public' })
  document() {
    return openApiDocument(this.definition, this.table.routes);
  }

  @Route('GET', '/docs', { summary: 'This API as a page', access: 'public', hidden: true })
  @Header('Content-Type', 'text/html; charset=utf-8')
  @Header(
    'Content-Security-Policy',
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'",
  )
  page(): string {
    return PAGE;
  }

  @Route('GET', '/docs/:file', { summary: "The page's files", access: 'public', hidden: true })
  async file(@Param('file') file: string, @Res() reply: FastifyReply): Promise<void> {
    if (!['start.js', 'swagger-ui.css', 'swagger-ui-bundle.js'].includes(file))
      throw new OpenEnvError('not_found', 'Not Found');
    const content = file === 'start.js' ? START : await readFile(require.resolve(`swagger-ui-dist/${file}`));
    void reply.type(`text/${file.endsWith('.css') ? 'css' : 'javascript'}; charset=utf-8`).send(content);
  }
}
