import { readFile } from 'node:fs/promises';

import { Injectable } from '@nestjs/common';
import { Definition } from '../../engine/definition/definition.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { HttpCall } from '../http/http-call.js';
import { RouteTable } from '../http/route-table.js';
import { Route } from '../http/route.js';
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
const OPTIONAL = { access: 'public', hidden: true, yields: true } as const;

const FILES = new URL('../../../dist/swagger-ui/', import.meta.url);

@Injectable()
export class DocsController {
  constructor(
    private readonly definition: Definition,
    private readonly table: RouteTable,
  ) {}

  @Route('GET', '/openapi.json', { summary: 'This API as OpenAPI', access: 'public', yields: true })
  document() {
    return openApiDocument(this.definition, this.table);
  }

  @Route('GET', '/docs', { summary: 'This API as a page', ...OPTIONAL })
  page(http: HttpCall): void {
    http.send(200, PAGE, {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'",
    });
  }

  @Route('GET', '/docs/:file', { summary: "The page's files", ...OPTIONAL })
  async file(http: HttpCall): Promise<void> {
    const { file = '' } = http.params;
    if (!['start.js', 'swagger-ui.css', 'swagger-ui-bundle.js'].includes(file))
      throw new OpenEnvError('not_found', 'Not Found');
    const content = file === 'start.js' ? START : await readFile(new URL(file, FILES));
    http.send(200, content, {
      'content-type': `text/${file.endsWith('.css') ? 'css' : 'javascript'}; charset=utf-8`,
    });
  }
}
