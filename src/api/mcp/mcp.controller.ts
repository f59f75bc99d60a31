import { Req, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ServedEnvironment } from '../../engine/registry/served-environment.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { METADATA_PATH } from '../auth/oauth.js';
import { GuardedController, Route } from '../http/route.js';
import { CorsGuard } from './cors.guard.js';
import { McpEndpoint } from './mcp-endpoint.js';

const headers = { 'Mcp-Session-Id': 'The id that initialize gave.' };
const body = { type: 'object', example: { jsonrpc: '2.0', id: 1, method: 'tools/list' } };
const METADATA_PATHS = [METADATA_PATH, `${METADATA_PATH}/*`];

@GuardedController()
@UseGuards(CorsGuard)
export class McpController {
  constructor(
    private readonly endpoint: McpEndpoint,
    private readonly served: ServedEnvironment,
  ) {}

  @Route('POST', '/mcp', { summary: 'Send an MCP or plain JSON-RPC message', access: 'agent', body, headers })
  post(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.endpoint.post(request, reply);
  }

  @Route('GET', '/mcp', { summary: "Open an MCP session's stream", access: 'agent', headers })
  listen(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.endpoint.listen(request, reply);
  }

  @Route('DELETE', '/mcp', { summary: 'End an MCP session', access: 'agent', headers })
  delete(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    return this.endpoint.delete(request, reply);
  }

  @Route('OPTIONS', ['/mcp', ...METADATA_PATHS], {
    summary: 'CORS preflight',
    access: 'public',
    hidden: true,
  })
  preflight(): void {}

  @Route('GET', METADATA_PATHS, {
    summary: 'OAuth protected-resource metadata',
    access: 'public',
    hidden: true,
  })
  metadata() {
    const { settings, definition } = this.served;
    if (!settings.oauthIssuer) throw new OpenEnvError('not_found', 'This server does not use OAuth.');
    const scopes = [...new Set([...definition.tools.values()].flatMap((tool) => tool.scopes ?? []))];
    return {
      resource: settings.oauthResource,
      resource_name: definition.name,
      authorization_servers: [settings.oauthIssuer],
      bearer_methods_supported: ['header'],
      scopes_supported: scopes.length > 0 ? scopes : undefined,
    };
  }
}
