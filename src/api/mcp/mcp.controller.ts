import { Injectable, UseGuards } from '@nestjs/common';
import { METADATA_PATH } from '../auth/oauth.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';
import { CorsGuard } from './cors.guard.js';
import { McpEndpoint } from './mcp-endpoint.js';
import { ResourceMetadata } from './resource-metadata.js';

const headers = { 'Mcp-Session-Id': 'The id that initialize gave.' };
const body = { type: 'object', example: { jsonrpc: '2.0', id: 1, method: 'tools/list' } };
const METADATA_PATHS = [METADATA_PATH, `${METADATA_PATH}/*`];

@Injectable()
@UseGuards(CorsGuard)
export class McpController {
  constructor(
    private readonly endpoint: McpEndpoint,
    private readonly resource: ResourceMetadata,
  ) {}

  @Route('POST', '/mcp', { summary: 'Send an MCP or plain JSON-RPC message', access: 'agent', body, headers })
  post(http: HttpCall): Promise<void> {
    return this.endpoint.post(http);
  }

  @Route('GET', '/mcp', { summary: "Open an MCP session's stream", access: 'agent', headers })
  listen(http: HttpCall): Promise<void> {
    return this.endpoint.listen(http);
  }

  @Route('DELETE', '/mcp', { summary: 'End an MCP session', access: 'agent', headers })
  delete(http: HttpCall): Promise<void> {
    return this.endpoint.delete(http);
  }

  @Route('OPTIONS', ['/mcp', ...METADATA_PATHS], {
    summary: 'CORS preflight',
    access: 'public',
    hidden: true,
  })
  preflight(http: HttpCall): void {
    http.send(200);
  }

  @Route('GET', METADATA_PATHS, {
    summary: 'OAuth protected-resource metadata',
    access: 'public',
    hidden: true,
  })
  metadata() {
    return this.resource.document();
  }
}
