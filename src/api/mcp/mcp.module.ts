import { Module } from '@nestjs/common';
import { Connections } from './connections.js';
import { McpEndpoint } from './mcp-endpoint.js';
import { McpController } from './mcp.controller.js';
import { McpGateway } from './mcp.gateway.js';
import { StandardMethods } from './standard-methods.js';
import { StatelessDialect } from './stateless-dialect.js';
import { StreamableDialect } from './streamable-dialect.js';

/** `/mcp`, by HTTP and WebSocket, in both modes. */
@Module({
  controllers: [McpController],
  providers: [Connections, McpEndpoint, McpGateway, StandardMethods, StatelessDialect, StreamableDialect],
})
export class McpModule {}
